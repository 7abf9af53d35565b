"""The conclusion of notebooks/k_ablation.ipynb."""

import pandas as pd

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

PUBLISHED = "27791f49"


def published_run(
    scores: pd.DataFrame, gain: pd.DataFrame, more: pd.DataFrame, growth: pd.DataFrame, gap: pd.DataFrame
) -> None:
    assert all(one.sign > 0 for one in averages(gain, k=4)) and all(one.value < 1 for one in averages(more))
    assert not any(one.sign for one in averages(growth))
    gaps = averages(gap)
    skill_growth = average(skill(scores, "gold", "random", between=("k", 32, 4)))
    skill_gain = average(skill(scores, "gold", "none"), k=4)
    assert skill_growth.sign == 0 and skill_gain.sign == 0
    answer(
        f"This run cannot tell. Random labels cost SmolLM2-360M {min(gaps).value:.0f} to {max(gaps).value:.0f} points, "
        f"and not clearly more in a longer prompt. The same goes for {SKILL}.",
        figure="The cost of random labels shows no clear trend from 4 demonstrations to 32.",
    )

    sorting, choosing = (average(growth, kind=kind) for kind in ("classification", "multi-choice"))
    assert all(one.high < 5 for one in averages(more))
    assert min(gaps).value > 0 and sum(one.value > 1.6 for one in gaps) > len(gaps) / 2
    assert sum(one.low < 5 < one.high for one in gaps) > len(gaps) / 2
    assert skill_gain.value < average(gain, k=4, kind="classification").value / 2
    meaning(
        "The level curve is the paper's finding too: going from 4 gold demonstrations to 32 very likely adds less than "
        f"5 points. Over that range the gap changes by {points(sorting)} in classification, and by "
        f"{points(choosing)} in multi-choice tasks.",
        f"In classification, most of what four demonstrations give is a better spread of answers: they add "
        f"{average(gain, k=4, kind='classification').value:.0f} points of macro-F1, and {points(skill_gain)} of skill. "
        f"From 4 to 32, the gap in skill changes by {points(skill_growth)}.",
        f"The gap itself is small but seems real. It is clearly above zero in {sum(one.sign > 0 for one in gaps)} of "
        f"{len(gaps)} settings, and mostly larger than the paper's 0.8 to 1.6 points. Most of its intervals reach past "
        "5 points, so they leave open whether random labels cost “little”.",
    )


def any_run(scores: pd.DataFrame, most: int, fewest: int, growth: pd.DataFrame | None = None) -> None:
    if growth is None:
        answer_for_rerun(scores, f"This run has only k = {most}, so it cannot tell what k changes. Give several ks.")
    else:
        answer_for_rerun(scores, in_brief(growth, f"random labels cost more at k = {most} than at k = {fewest}"))
