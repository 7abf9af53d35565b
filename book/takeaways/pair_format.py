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

PUBLISHED = "e81c6fd6"


def published_run(scores: pd.DataFrame, differences: list[pd.DataFrame], calibrated: list[pd.DataFrame]) -> None:
    labels, inputs = (icl.compare(scores, half, "none") for half in ("labels-only", "no-labels"))
    halves = averages(labels) + averages(inputs)
    labels_skill, inputs_skill = (skill(scores, half, "none") for half in ("labels-only", "no-labels"))
    in_skill = averages(labels_skill) + averages(inputs_skill)
    assert all(one.value < 3 and one.high < 5 for one in halves + in_skill)
    gains = [one for one in averages(icl.compare(scores, "gold", "none")) if one.sign > 0]
    exception = average(inputs, method="channel", kind="multi-choice")
    assert len(gains) == 3 and [one for one in halves if one.sign > 0] == [exception]
    sorting = {"method": "channel", "kind": "classification"}
    paired_labels, paired_inputs, varied_words, varied_inputs = differences
    assert average(paired_inputs, **sorting).sign > 0
    pairs = averages(paired_labels) + averages(paired_inputs)
    wins, losses = (sum(one.sign == sign for one in pairs) for sign in (1, -1))
    assert 0 < wins <= losses
    answer(
        f"No. The inputs alone or the labels alone give SmolLM2-360M under 3 points, in the score or in {SKILL}. "
        f"Where whole demonstrations help, they give {min(gains).value:.0f} to {max(gains).value:.0f}.",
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
    inputs_in_skill = average(inputs_skill, method="channel")
    assert [one for one in in_skill if one.sign > 0] == [inputs_in_skill]
    meaning(
        "In every setting, either half very likely adds less than 5 points. But with channel scoring the inputs alone "
        f"are not worthless. In multi-choice tasks they add {points(exception)}. In classification the measures "
        f"disagree: macro-F1 shows no clear gain, while skill rises by {points(inputs_in_skill)}.",
        "The format alone is not enough either. Pairing inputs or labels with nonsense clearly helps in "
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
