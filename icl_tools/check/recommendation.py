"""One recommendation in plain words: whether to pay for correct labels, which method to use, and what to do next."""

from collections.abc import Iterable
from typing import NamedTuple

from icl.analysis.intervals import Estimate
from icl.common.words import number, short_names
from icl_tools.check.needs import advice
from icl_tools.check.verdict import CANNOT, Answer, Evidence, Setting, answer, answers

WORTH, NOT_WORTH = "worth paying for", "not worth paying for"
OTHER_MODEL, UNDECIDED = "try another model", "undecided"
TOO_WIDE = 25  # points, for an interval to give even a leaning
METHODS = {
    "direct": "direct scoring (the model reads the text, and the answer that it finds likeliest wins)",
    "channel": "channel scoring (the model reads each answer first, and the one that makes the text likeliest wins)",
}
_PROMPTS = {"gold": "correctly labelled examples", "random": "randomly labelled examples", "none": "no examples"}


class Recommendation(NamedTuple):
    decision: str
    method: str
    variant: str
    headline: str
    why: str
    how: str  # which method to use
    what_matters: str  # the mapping or the frequencies; empty if that was not measured, or if nothing works
    next_step: str

    def paragraphs(self) -> list[str]:
        """All that follows the headline."""
        return list(filter(None, [self.why, f"{self.how} {self.next_step}".strip(), self.what_matters]))


def _points(found: Estimate) -> str:
    interval = f" (very likely between {number(found.low)} and {number(found.high)})" if found.decides else ""
    return f"{number(found.value, signed=True)} points{interval}"


def _best(evidence: Evidence, variants: Iterable[str]) -> Setting:
    settings = [(method, variant) for variant in variants for method in evidence.methods]
    return max(settings, key=lambda setting: evidence.spread(setting).value)


def _what_matters(found: Answer, margin: float) -> str:
    """Shuffling keeps how often each label occurs, and loses which text it goes with."""
    if found.mapping is None or found.frequencies is None:
        return ""
    if found.mapping.sign > 0 and found.frequencies.sign > 0:
        conclusion = "both the mapping and the frequencies help"
    elif found.mapping.sign > 0:
        conclusion = "it is the mapping that clearly helps"
    elif found.frequencies.sign > 0:
        conclusion = "it is the frequencies that clearly help"
    elif max(found.mapping.high, found.frequencies.high) < margin:
        conclusion = "neither the mapping nor the frequencies matter much"
    else:
        conclusion = "neither the mapping nor the frequencies clearly help"
    return (
        "Correct labels give two things that random ones do not. One is the mapping, or which label goes with which "
        f"text: {_points(found.mapping)}. The other is the frequencies, or how often each label is shown: "
        f"{_points(found.frequencies)}. So with {found.method} scoring, {conclusion}."
    )


def _unable(evidence: Evidence, paid: Setting, margin: float) -> Recommendation:
    model = short_names([evidence.model])[evidence.model]
    why = (
        f"At best it scores {number(evidence.spread(paid).value)} out of 100 with correct labels, where guessing "
        f"scores {number(evidence.baseline)}."
    )
    how = "Neither method can be recommended yet." if len(evidence.methods) > 1 else ""
    next_step = "Next, check that the labels are plain words (--words), and try a larger model (--model)."
    if all(found.verdict == CANNOT for found in answers(evidence, margin)):
        headline = f"Do not pay for labels for {model}: it cannot do this task."
        return Recommendation(OTHER_MODEL, *paid, headline, why, how, "", next_step)
    headline = f"Do not pay for labels yet: it is not clear that {model} does this task better than guessing."
    return Recommendation(UNDECIDED, *paid, headline, why, how, "", next_step)


def recommend(evidence: Evidence, margin: float = 5) -> Recommendation:
    """Set the best that correct labels give against the best that costs no labels, under either method."""
    paid, free = _best(evidence, ["gold"]), _best(evidence, ["none", "random"])
    if not (evidence.beats_guessing(paid) or evidence.beats_guessing(free)):
        return _unable(evidence, paid, margin)

    model, k = short_names([evidence.model])[evidence.model], evidence.demonstrations
    worth = evidence.spread(paid, less=free)
    why = (
        f"With {k} correctly labelled examples in its prompt it scores {number(evidence.spread(paid).value)} out of "
        f"100. The best without correct labels is {number(evidence.spread(free).value)}, with {_PROMPTS[free[1]]} and "
        f"{free[0]} scoring. So correct labels add {_points(worth.estimate)}, against the {margin:g} points that "
        "count as worth paying for."
    )
    if worth.estimate.low > margin:
        decision, chosen = WORTH, paid
        headline = f"Correct labels are worth paying for with {model}."
        next_step = f"Next, have {k} typical rows labelled with care, and put them in the prompt."
    elif worth.estimate.high < margin:
        decision, chosen = NOT_WORTH, free
        headline = f"Correct labels are not worth paying for with {model}."
        next_step = "Keep your labels for testing. Check again if you change the model: a larger one may use them more."
    else:
        decision, chosen = UNDECIDED, paid if worth.value > 0 else free
        lean = "seem worth paying for" if worth.value > margin else "seem to add little"
        headline = f"Correct labels {lean} with {model}, but this run cannot settle it."
        if not worth.estimate.high - worth.estimate.low < TOO_WIDE:
            headline = f"This run cannot tell whether correct labels are worth paying for with {model}."
        next_step = advice(worth, abs(worth.value - margin), evidence.sizes)
    how = f"{'For now, use' if decision == UNDECIDED else 'Use'} {METHODS[chosen[0]]}, with {_PROMPTS[chosen[1]]}."
    what_matters = _what_matters(answer(evidence, paid[0], margin), margin)
    return Recommendation(decision, *chosen, headline, why, how, what_matters, next_step)
