"""The conclusion of notebooks/pair_format.ipynb."""

import pandas as pd

import icl
from icl import plot
from icl_tools.book.pages.takeaways import (
    SKILL,
    answer,
    answer_for_rerun,
    average,
    averages,
    in_brief,
    meaning,
    points,
    skill,
)

PUBLISHED = "0acf7927"


def published_run(scores: pd.DataFrame, differences: list[pd.DataFrame], calibrated: list[pd.DataFrame]) -> None:
    labels, inputs = (icl.compare(scores, half, "none") for half in ("labels-only", "no-labels"))
    excepted = {"method": "channel", "kind": "multi-choice"}
    exception, gain = average(inputs, **excepted), average(icl.compare(scores, "gold", "none"), **excepted)
    others = [one for one in averages(labels) + averages(inputs) if one != exception]
    in_skill = [one for half in ("labels-only", "no-labels") for one in averages(skill(scores, half, "none"))]
    assert all(one.sign <= 0 and one.high < 5 for one in others + in_skill)
    assert exception.sign > 0 and exception.value < gain.value / 2
    sorting = {"method": "channel", "kind": "classification"}
    paired_labels, paired_inputs, varied_words, varied_inputs = differences
    assert average(paired_inputs, **sorting).sign > 0
    pairs = averages(paired_labels) + averages(paired_inputs)
    wins, losses = (sum(one.sign == sign for one in pairs) for sign in (1, -1))
    assert 0 < wins <= losses
    answer(
        "Mostly not. In three settings of four, the inputs alone or the labels alone give SmolLM2-360M next to "
        f"nothing, in the score or in {SKILL}. In the fourth, the inputs alone give "
        f"{exception.value:.0f} of the {gain.value:.0f} points that demonstrations do.",
        figure="In only one setting does half of a demonstration clearly beat none at all.",
    )

    left = average(calibrated[1], **sorting)
    assert left.value < average(paired_inputs, **sorting).value / 2
    assert average(varied_words, **sorting).sign > 0 and average(calibrated[2], **sorting).sign == 0
    choosing = {"method": "direct", "kind": "multi-choice"}
    assert average(paired_labels, **choosing).sign < 0 and average(paired_inputs, **choosing).sign < 0
    assert average(icl.compare(scores, "ood", "none"), **choosing).sign < 0
    gptj = plot.paper_scores(10, "GPT-J").query("method == 'direct' and kind == 'multi-choice'")
    gptj = gptj.set_index("variant")["score"]
    assert gptj["ood"] < gptj["labels-only"] < gptj["none"]
    meaning(
        "Half a demonstration clearly helps only with channel scoring in multi-choice tasks. There the inputs alone "
        f"add {points(exception)}, and whole demonstrations {gain.value:.1f}. Everywhere else, either half very likely "
        "adds less than 5.",
        "Nor is the format enough by itself. Pairing inputs or labels with nonsense clearly helps in "
        f"{wins} of {len(pairs)} comparisons, and clearly hurts in {losses}.",
        "Channel classification shows the paper's pattern for the inputs. Giving each an English word for a label adds "
        f"{points(average(paired_inputs, **sorting))}, and one constant word does not do as well. What those pairs "
        f"mostly cure is a leaning to one label: calibration leaves {points(left)} of their lead.",
        "In direct multi-choice, both kinds of pairs are clearly worse than the same content without pairs, and "
        "unrelated inputs lose the whole gain. The paper saw them keep most of it, but only in MetaICL, which was "
        "trained on this format. Its GPT-J loses the whole gain there, as our model does.",
    )

    costs = averages(varied_inputs)
    in_reading = average(skill(scores, "random", "repeated-input"))
    assert len(costs) == 3 and all(one.sign > 0 for one in [*costs, in_reading])
    assert all(one.sign < 0 for one in averages(icl.compare(scores, "repeated-input", "none")))
    meaning(
        "Repeating the test input does harm, as the paper found. In all three settings that we scored, it costs "
        f"{min(costs).value:.0f} to {max(costs).value:.0f} points against other inputs with random labels, and is "
        f"clearly worse than no demonstrations. In channel classification, skill falls by {points(in_reading)}."
    )


def any_run(scores: pd.DataFrame) -> None:
    labels, inputs = (icl.compare(scores, half, "none") for half in ("labels-only", "no-labels"))
    answer_for_rerun(
        scores,
        in_brief(labels, "the labels alone beat no demonstrations"),
        in_brief(inputs, "the inputs alone beat no demonstrations"),
    )
