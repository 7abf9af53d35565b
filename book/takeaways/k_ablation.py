"""The conclusion of notebooks/k_ablation.ipynb."""

import pandas as pd

from icl_tools.book.pages.takeaways import answer, average, averages, in_brief, meaning, points

PUBLISHED = "27791f49"


def published_run(gain: pd.DataFrame, more: pd.DataFrame, growth: pd.DataFrame, gap: pd.DataFrame) -> None:
    assert all(one.sign > 0 for one in averages(gain, k=4)) and all(one.value < 1 for one in averages(more))
    assert not any(one.sign for one in averages(growth))
    gaps = averages(gap)
    answer(
        "Not that this run can see. Four demonstrations already help SmolLM2-360M as much as 32. Random labels cost it "
        f"{min(gaps).value:.0f} to {max(gaps).value:.0f} points, and not clearly more in a longer prompt."
    )

    sorting, choosing = (average(growth, kind=kind) for kind in ("classification", "multi-choice"))
    assert all(one.high < 5 for one in averages(more))
    assert min(gaps).value > 0 and sum(one.value > 1.6 for one in gaps) > len(gaps) / 2
    assert sum(one.low < 5 < one.high for one in gaps) > len(gaps) / 2
    meaning(
        "The level curve is the paper's finding too: going from 4 gold demonstrations to 32 very likely adds less than "
        f"5 points. Over that range the gap changes by {points(sorting)} in classification, and by "
        f"{points(choosing)} in multi-choice tasks.",
        f"The gap itself is small but seems real. It is clearly above zero in {sum(one.sign > 0 for one in gaps)} of "
        f"{len(gaps)} settings, and mostly larger than the paper's 0.8 to 1.6 points. Most of its intervals reach past "
        "5 points, so they leave open whether random labels cost “little”.",
    )


def any_run(gap: pd.DataFrame) -> None:
    answer(in_brief(gap))
