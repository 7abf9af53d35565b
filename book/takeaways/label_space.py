"""The conclusion of notebooks/label_space.ipynb."""

import pandas as pd

import icl
from icl_tools.book.pages.takeaways import answer, average, averages, in_brief, meaning, points

PUBLISHED = "d6250bd5"


def published_run(scores: pd.DataFrame, cost: pd.DataFrame, calibrated_cost: pd.DataFrame, left: pd.DataFrame) -> None:
    choosing = average(cost, method="direct", kind="multi-choice")
    channel = averages(cost, method="channel")
    assert choosing.low > 5 and all(one.value < 1 and one.sign == 0 for one in channel)
    answer(
        "It depends on the scoring, as the paper found. With direct scoring, meaningless labels cost SmolLM2-360M "
        f"about {choosing.value:.0f} points in multi-choice tasks. With channel scoring they cost less than 1, in both "
        "kinds of task."
    )

    contrast = average(
        icl.compare(scores, "random", "english-words", between=("method", "direct", "channel")), kind="multi-choice"
    )
    sorting = cost.query("task == 'average' and method == 'direct' and kind == 'classification'")
    calibrated = calibrated_cost.query("task == 'average' and method == 'direct' and kind == 'classification'")
    assert contrast.sign > 0 and all(one.high < 4 for one in channel)
    assert all(one.sign > 0 for one in averages(left, method="channel"))
    assert all(one.sign < 0 for one in averages(left, method="direct"))
    assert average(sorting).sign == 0 and sorting["logprob_low"].item() > 3
    assert average(calibrated).sign == 0 and abs(calibrated["logprob"].item()) < 0.1
    meaning(
        f"In multi-choice tasks the two methods' costs differ by {points(contrast)}. With channel scoring, any cost is "
        "very likely under 4 points, and English words still clearly beat no demonstrations. With direct scoring they "
        "are clearly worse than none, so they do harm, and do not merely fail to help.",
        "In direct classification the score shows no clear loss, but the right answer's log-probability falls by "
        f"{sorting['logprob'].item():.1f} nats. Calibration takes that fall away. So what the real label words gave "
        "there was a more even leaning among the labels, and no clear skill at telling the inputs apart.",
    )


def any_run(cost: pd.DataFrame) -> None:
    answer(in_brief(cost))
