"""The conclusion of notebooks/input_distribution.ipynb."""

import pandas as pd

import icl
from icl_tools.book.pages.takeaways import SKILL, answer, answer_for_rerun, average, in_brief, meaning, points, skill

PUBLISHED = "bf3e9ed1"


def published_run(scores: pd.DataFrame, cost: pd.DataFrame, left: pd.DataFrame, calibrated_cost: pd.DataFrame) -> None:
    sorting = {"method": "channel", "kind": "classification"}
    choosing = {"method": "direct", "kind": "multi-choice"}
    unable = {"method": "direct", "kind": "classification"}
    sorting_cost, choosing_cost = average(cost, **sorting), average(cost, **choosing)
    small_cost = average(cost, method="channel", kind="multi-choice")
    assert all(one.low > 3 and one.value < 16 for one in (sorting_cost, choosing_cost))
    assert average(left, **sorting).sign < 0 and average(left, **choosing).sign < 0
    assert small_cost.sign > 0 and small_cost.low < 3 < small_cost.high < 5
    assert average(cost, **unable).sign == 0
    in_skill = average(skill(scores, "random", "ood"), method="channel")
    assert in_skill.value < sorting_cost.value / 2
    answer(
        "No. News sentences in place of the task's inputs can cost SmolLM2-360M about "
        f"{max(sorting_cost, choosing_cost).value:.0f} points, which is all that demonstrations give it. In "
        f"classification, though, less than half of that is {SKILL}.",
        figure="In two settings of the four, unrelated inputs lose the whole gain from demonstrations.",
    )

    remainder, reversal = average(calibrated_cost, **sorting), average(calibrated_cost, **unable)
    assert remainder.value < sorting_cost.value / 2
    assert average(icl.compare(scores, "gold", "none"), **unable).value < 0 and reversal.sign < 0
    levels = icl.summarise(scores, calibrate=True).query("method == 'direct' and kind == 'classification'")
    levels = levels.query("task == 'average'")
    assert ((levels["score"] - levels["chance"]).abs() < 5).all()
    meaning(
        "The two settings are direct multi-choice and channel classification, and both losses are within the paper's "
        "3 to 16 points. In both, unrelated inputs are clearly worse than no demonstrations at all. But in the "
        f"second, much of the loss is a leaning to one label. Calibration leaves {points(remainder)} of it, and the "
        f"loss of skill is {points(in_skill)}.",
        f"Channel multi-choice loses {points(small_cost)}. That is small, and may be below the paper's range.",
        "Direct classification has no gain to lose, since even gold labels do not help. Once calibrated, unrelated "
        f"inputs there score {-reversal.value:.0f} points above the task's own, against the paper's direction. But "
        "every one of those scores is within 5 points of guessing.",
    )


def any_run(scores: pd.DataFrame, cost: pd.DataFrame) -> None:
    answer_for_rerun(scores, in_brief(cost, "unrelated inputs do worse than the task's own"))
