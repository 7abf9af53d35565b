"""Do the labels matter on one user's file? A verdict for each method, and one recommendation from them all."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import hypot
from typing import NamedTuple

import numpy as np
import pandas as pd

from icl.analysis.intervals import MIN_SEEDS, Estimate
from icl.analysis.metrics import runs
from icl.common.errors import IclError
from icl.common.words import number, short_names
from icl.reading.task import MAX_SPLIT
from icl_tools.check.intervals import (
    GROUPS,
    Design,
    Measurement,
    effective_items,
    required_sample_size,
    without_each_group,
)

MATTER, DO_NOT_MATTER = "the labels matter", "the labels do not matter"
CANNOT, INCONCLUSIVE = "this model cannot do the task", "inconclusive"
VARIANTS = ["none", "gold", "random", "shuffled"]  # the last is for classification
Setting = tuple[str, str]  # a method and a variant
FEW_SEEDS, MAX_SEEDS = 10, 200
WORTH, NOT_WORTH = "worth paying for", "not worth paying for"
OTHER_MODEL, UNDECIDED, POOL = "try another model", "undecided", "label a pool"
METHODS = {
    "direct": "direct scoring (the model reads the text, and the answer that it finds likeliest wins)",
    "channel": "channel scoring (the model reads each answer first, and the one that makes the text likeliest wins)",
}
_PROMPTS = {"gold": "correctly labelled examples", "random": "randomly labelled examples", "none": "no examples"}
_LARGER_MODEL = "Next, try a larger model."


def check_margin(margin: float) -> None:
    if not 0 < margin < 100:
        raise IclError(f"A margin of {margin} will not do. Give a number of points between 0 and 100.")


class Evidence:
    """One model's scores on one task at one k, from which any setting can be set against any other."""

    def __init__(self, items: pd.DataFrame, train_rows: int, test_rows: int, is_split: bool) -> None:
        row = np.unique(items["item"], return_inverse=True)[1]
        seen = int(row.max()) + 1
        groups = min(GROUPS, seen)
        by_setting = items.assign(group=row % groups).groupby(["method", "variant"], sort=False)
        self.values = {setting: without_each_group(own, groups) for setting, own in by_setting}
        self.model = str(items["model"].iloc[0])
        self.methods: list[str] = items["method"].unique().tolist()
        self.demonstrations = int(items.loc[items["variant"] == "gold", "k_kept"].median())
        self.design = Design(train_rows, test_rows, is_split, seen, items.groupby("seed")["item"].nunique().mean())
        self._items = effective_items(items)
        self._gold_runs = runs(items[items["variant"] == "gold"])
        self.baselines = {name: float(self._gold_runs[name].mean()) for name in ("chance", "majority")}
        # Some quizzes always list the right option first. That is no way to guess: a model never sees the order.
        self.baseline = self.baselines["chance"] if items["gold"].nunique() == 1 else max(self.baselines.values())

    def measure(self, setting: Setting, less: Setting | None = None) -> Measurement:
        """A setting's score, or its difference from another's."""
        values = self.values[setting] - self.values[less] if less else self.values[setting]
        return Measurement.of(values, self.demonstrations / self.design.train_rows, self._items, less is not None)

    def beats_guessing(self, setting: Setting) -> bool:
        return self.measure(setting).estimate.low > self.baseline

    def can_do_task(self, method: str) -> bool:
        """With any prompt that might be recommended."""
        return any(self.beats_guessing((method, variant)) for variant in _PROMPTS)

    def is_collapsed(self, method: str) -> bool:
        collapsed = self._gold_runs.loc[self._gold_runs["method"] == method, "collapsed"]
        return len(collapsed) >= MIN_SEEDS and bool(collapsed.all())


@dataclass(frozen=True)
class Result:
    """For one model and method."""

    model: str
    method: str
    scores: dict[str, Estimate]
    baselines: dict[str, float]
    gain: Estimate  # gold minus none
    gap: Estimate  # gold minus random, which is the sum of the next two
    mapping: Estimate | None  # gold minus shuffled
    frequencies: Estimate | None  # shuffled minus random
    verdict: str
    reason: str


def _verdict(evidence: Evidence, method: str, margin: float) -> tuple[str, str]:
    if not evidence.can_do_task(method):
        if evidence.is_collapsed(method):
            return CANNOT, "With correct labels, every run gave one answer to all its items."
        if evidence.measure((method, "gold")).estimate.high < evidence.baseline + margin:
            return CANNOT, f"Even with correct labels it is less than {margin:g} points above guessing."
        return INCONCLUSIVE, "It is not clear that the model beats guessing."

    gap = evidence.measure((method, "gold"), less=(method, "random")).estimate
    if gap.low > margin:
        return MATTER, f"Random labels cost more than {margin:g} points."
    if gap.high < margin:
        return DO_NOT_MATTER, f"Random labels cost less than {margin:g} points."
    cost = "Random labels cost something, but that" if gap.sign > 0 else "The cost of random labels"
    return INCONCLUSIVE, f"{cost} may be more or less than {margin:g} points."


def result_of(evidence: Evidence, method: str, margin: float = 5) -> Result:
    variants = [variant for variant in VARIANTS if (method, variant) in evidence.values]

    def difference(a: str, b: str) -> Estimate:
        return evidence.measure((method, a), less=(method, b)).estimate

    verdict, reason = _verdict(evidence, method, margin)
    return Result(
        model=evidence.model,
        method=method,
        scores={variant: evidence.measure((method, variant)).estimate for variant in variants},
        baselines=evidence.baselines,
        gain=difference("gold", "none"),
        gap=difference("gold", "random"),
        mapping=difference("gold", "shuffled") if "shuffled" in variants else None,
        frequencies=difference("shuffled", "random") if "shuffled" in variants else None,
        verdict=verdict,
        reason=reason,
    )


# The recommendation: whether to pay for correct labels, which method to use, and the one thing to do next.


class Recommendation(NamedTuple):
    decision: str
    method: str
    variant: str
    headline: str
    why: str
    how: str  # which method to use
    what_matters: str  # the mapping or the frequencies; empty if that was not measured, or if nothing works
    next_step: str
    scope: str  # what it holds for
    more_seeds: int = 0  # if the next step is a longer run, the seeds that it should have
    command: str = ""  # to type for the next step, if there is one

    @property
    def needs_larger_model(self) -> bool:
        return self.next_step == _LARGER_MODEL

    def opening(self) -> list[str]:
        """The paragraphs between the headline and the command."""
        return [self.why, f"{self.how} {self.next_step}".strip()]

    def closing(self) -> list[str]:
        return list(filter(None, [self.scope, self.what_matters]))


def _points(found: Estimate) -> str:
    interval = f" (very likely between {number(found.low)} and {number(found.high)})" if found.decides else ""
    return f"{number(found.value, signed=True)} points{interval}"


def _best(evidence: Evidence, variants: Iterable[str]) -> Setting:
    settings = [(method, variant) for variant in variants for method in evidence.methods]
    return max(settings, key=lambda setting: evidence.measure(setting).value)


def _what_matters(found: Result, margin: float) -> str:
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


def _unable(evidence: Evidence, margin: float, model: str, scope: str) -> Recommendation:
    """Where no prompt clearly beats guessing."""
    best = _best(evidence, _PROMPTS)
    score = evidence.measure(best)
    why = (
        f"At best it scores {number(score.value)} out of 100, with {_PROMPTS[best[1]]}, where guessing scores "
        f"{number(evidence.baseline)}."
    )
    if all(_verdict(evidence, method, margin)[0] == CANNOT for method in evidence.methods):
        headline = f"Do not pay for labels for {model}: it cannot do this task."
        return Recommendation(OTHER_MODEL, *best, headline, why, "", "", _LARGER_MODEL, scope)
    headline = f"Do not pay for labels yet: it is not clear that {model} does this task better than guessing."
    if score.seeds < FEW_SEEDS:
        next_step = f"That rests on only {score.seeds} draws of examples. Next, run it with {2 * FEW_SEEDS}."
        return Recommendation(UNDECIDED, *best, headline, why, "", "", next_step, scope, more_seeds=2 * FEW_SEEDS)
    return Recommendation(UNDECIDED, *best, headline, why, "", "", _LARGER_MODEL, scope)


def _how_to_settle(evidence: Evidence, worth: Measurement, margin: float) -> tuple[str, int]:
    """The next step, and the seeds of the run that would settle it: none, if that would cost more than it can save."""
    k, design = evidence.demonstrations, evidence.design
    if worth.seeds < MIN_SEEDS:
        return f"Next, run it with at least {MIN_SEEDS} seeds, which an interval needs.", MIN_SEEDS
    size = required_sample_size(worth, abs(worth.value - margin), design)
    label_them = f"Next, have {k} typical rows labelled with care, and put them in the prompt. Finding out"
    if size.test_rows > max(MAX_SPLIT, design.test_rows) or size.seeds > MAX_SEEDS:
        return f"{label_them} would take a larger run than can be made, to save {k} labels at most.", 0
    if size.more_rows > k:
        return f"{label_them} would take about {size.more_rows:,} more labelled rows, to save {k} at most.", 0
    where = "" if design.is_split else " of the evaluation file"
    first = f"label {size.more_rows} more rows{where}, and " if size.more_rows else ""
    return f"Next, {first}run it with {size.seeds} draws of examples, which would probably settle it.", size.seeds


def recommend(evidence: Evidence, margin: float = 5) -> Recommendation:
    """Set the best that correct labels give against the best that costs no labels, under either method."""
    model, k = short_names([evidence.model])[evidence.model], evidence.demonstrations
    scope = (
        f"This holds for {k} sampled examples only, the same for every text, with this model and texts like these. "
        "Examples that are chosen to resemble each text were not tried, and may depend more on their labels."
    )
    paid, free = _best(evidence, ["gold"]), _best(evidence, ["none", "random"])
    if not any(map(evidence.can_do_task, evidence.methods)):
        return _unable(evidence, margin, model, scope)

    worth = evidence.measure(paid, less=free)
    why = (
        f"With {k} correctly labelled examples in its prompt it scores {number(evidence.measure(paid).value)} out of "
        f"100. The best without correct labels is {number(evidence.measure(free).value)}, with {_PROMPTS[free[1]]} and "
        f"{free[0]} scoring. So correct labels add {_points(worth.estimate)}, against the {margin:g} points that "
        "count as worth paying for."
    )
    more_seeds = 0
    if worth.estimate.low > margin:
        decision, chosen = WORTH, paid
        headline = f"Correct labels are worth paying for with {model}."
        next_step = f"Next, have {k} typical rows labelled with care, and put them in the prompt."
    elif worth.estimate.high < margin:
        decision, chosen = NOT_WORTH, free
        headline = f"Correct labels are not worth paying for with {model}."
        next_step = "Keep your labels for testing, and check again if you change the model."
    else:
        decision = UNDECIDED
        headline = f"This run cannot tell whether correct labels are worth paying for with {model}."
        next_step, more_seeds = _how_to_settle(evidence, worth, margin)
        chosen = free if more_seeds and worth.value <= 0 else paid

    how = f"{'For now, use' if more_seeds else 'Use'} {METHODS[chosen[0]]}, with {_PROMPTS[chosen[1]]}."
    if not evidence.beats_guessing(chosen):  # a prompt is recommended only if it is known to work
        how = f"With {_PROMPTS[chosen[1]]} it does not clearly beat guessing, which scores {number(evidence.baseline)}."
        next_step = next_step if more_seeds else _LARGER_MODEL
    what_matters = _what_matters(result_of(evidence, paid[0], margin), margin)
    return Recommendation(decision, *chosen, headline, why, how, what_matters, next_step, scope, more_seeds)


def _less(a: Estimate, b: Estimate) -> Estimate:
    """The difference of two scores that are not paired. Their intervals' reaches add as independent errors do."""
    value = a.value - b.value
    return Estimate(
        value, value - hypot(a.value - a.low, b.high - b.value), value + hypot(a.high - a.value, b.value - b.low)
    )


def with_a_pool(advised: Recommendation, sampled: Evidence, retrieved: Evidence, margin: float = 5) -> Recommendation:
    """Set the nearest examples against the best sampled prompt.

    The two share no demonstrations, so pairing would remove little luck, and would waste the sampled run's other seeds.
    """
    [nearest] = retrieved.values
    model, k, pool = short_names([sampled.model])[sampled.model], sampled.demonstrations, sampled.design.train_rows
    worth = _less(retrieved.measure(nearest).estimate, sampled.measure(_best(sampled, _PROMPTS)).estimate)
    found = (
        f"When each text gets the examples that are most like it, from a pool of {pool:,} correctly labelled rows, the "
        f"model scores {number(retrieved.measure(nearest).value)} out of 100. That is {_points(worth)} against the "
        "best prompt with no pool."
    )
    scope = "This holds for this model and texts like these."
    if worth.low <= margin or not retrieved.beats_guessing(nearest):
        is_settled = worth.high < margin
        conclusion = "So such a pool is not worth labelling." if is_settled else "So a pool may or may not be worth it."
        return advised._replace(scope=f"{found} {conclusion} {scope}")
    return Recommendation(
        decision=POOL,
        method=nearest[0],
        variant="gold",
        headline=f"A labelled pool to retrieve examples from is worth paying for with {model}.",
        why=found,
        how=f"Use {METHODS[nearest[0]]}.",
        what_matters=advised.what_matters,
        next_step=f"Next, keep about {pool:,} labelled rows, and show each text those that share most of its words.",
        scope=f"If you can label only {k} examples, the same for every text: {advised.headline} {scope}",
    )
