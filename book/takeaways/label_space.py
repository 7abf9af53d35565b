"""The conclusion of notebooks/label_space.ipynb."""

import pandas as pd

import icl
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

PUBLISHED = "1abaf47e"


def published_run(scores: pd.DataFrame, cost: pd.DataFrame, left: pd.DataFrame) -> None:
    choosing = average(cost, method="direct", kind="multi-choice")
    channel = averages(cost, method="channel")
    assert choosing.low > 5 and all(round(one.value) <= 2 for one in channel)
    channel_choosing = average(cost, method="channel", kind="multi-choice")
    lead_in_skill = skill(scores, "english-words", "random")
    assert all(one.sign >= 0 and one.low > -4 for one in averages(lead_in_skill))
    assert all(one.sign <= 0 and one.high < 4 for one in averages(cost, kind="classification"))
    answer(
        "It depends on the scoring, as the paper found. In multi-choice tasks, meaningless labels cost SmolLM2-360M "
        f"about {choosing.value:.0f} points with direct scoring, and {channel_choosing.value:.0f} with channel "
        f"scoring. In classification they cost little, in the score and in {SKILL}.",
        figure="With meaningless labels, channel scoring still gains, and direct scoring turns its gain into a loss.",
    )

    contrast = average(
        icl.compare(scores, "random", "english-words", between=("method", "direct", "channel")), kind="multi-choice"
    )
    direct_skill = average(
        icl.summarise(scores, metric="skill"), method="direct", kind="classification", variant="random"
    )
    assert contrast.sign > 0 and all(one.high < 4 for one in channel)
    assert all(one.sign > 0 for one in averages(left, method="channel"))
    assert all(one.sign < 0 for one in averages(left, method="direct"))
    channel_skill = average(lead_in_skill, method="channel")
    assert direct_skill.sign == 0 and channel_skill.sign > 0
    meaning(
        f"In multi-choice tasks the two methods' costs differ by {points(contrast)}. With channel scoring, any cost is "
        "very likely under 4 points, and English words still clearly beat no demonstrations. With direct scoring they "
        "are clearly worse than none, so they do harm, and do not merely fail to help.",
        "In channel classification, meaningless labels even do better than real ones that are drawn at random, by "
        f"{points(channel_skill)} of skill. Perhaps a wrong label misleads where an empty one cannot.",
        "Direct classification is no test of the claim, since the model has nothing to lose there. With the real "
        f"label words, drawn at random, its skill is {points(direct_skill)}.",
    )


def any_run(scores: pd.DataFrame, cost: pd.DataFrame) -> None:
    by_method = cost.groupby("method", sort=False)
    sentences = [in_brief(rows, f"{method} scoring needs the real label words") for method, rows in by_method]
    answer_for_rerun(scores, *sentences)
