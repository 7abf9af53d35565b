"""The conclusion of notebooks/main_result.ipynb."""

import pandas as pd

import icl
from icl import plot
from icl_tools.book.pages.takeaways import answer, average, averages, distances, in_brief, meaning, points

PUBLISHED = "92009349"


def published_run(scores: pd.DataFrame, gap: pd.DataFrame, summary: pd.DataFrame, gain: pd.DataFrame) -> None:
    large = "gpt2-large"
    sorting = averages(gap, kind="classification")
    authors_gap = icl.compare(scores, "gold", "random-authors")
    skewed = averages(authors_gap)
    assert all(abs(one.value) < 1 and one.high < 5 for one in averages(gap, kind="multi-choice"))
    assert all(one.low > 2 for one in sorting)
    assert all(0 < one.value < 5 for one in skewed)
    answer(
        "In multi-choice tasks it loses less than 1 point, as the paper found. In classification it loses "
        f"{min(skewed).value:.0f} to {max(skewed).value:.0f} points when the labels are drawn as the paper drew them, "
        f"and {min(sorting).value:.0f} to {max(sorting).value:.0f} when they are drawn fairly. These ranges cover "
        "GPT-2 124M and the paper's own GPT-2 Large."
    )

    clearest = {"model": large, "method": "channel", "kind": "multi-choice"}
    direct = {"model": large, "method": "direct", "kind": "classification"}
    channel = {"model": large, "method": "channel", "kind": "classification"}
    off = distances(summary[summary["model"] == large], plot.paper_scores(3, "GPT-2 Large"))
    best = max(averages(summary, kind="classification"))
    assert len(off) == 12 and off.max() < 2
    assert all(one.sign > 0 for one in averages(gain, method="channel", kind="multi-choice"))
    assert all(one.value < 0 for one in averages(gap, method="channel", kind="multi-choice"))
    assert all(one.sign == 0 for one in averages(gain, method="direct", kind="multi-choice"))
    assert average(gain, **direct).sign > 0 and average(gap, **direct).value > average(gain, **direct).value
    assert average(gap, **channel).value < average(gain, **channel).value / 2
    assert best.value < summary.query("task == 'average' and kind == 'classification'")["chance"].max() + 5
    meaning(
        f"GPT-2 Large's twelve bars are {off.mean():.1f} points from the paper's on average, and {off.max():.1f} at "
        "most, with random-authors standing for its random labels in classification.",
        "The clearest case is channel scoring in multi-choice tasks. Demonstrations add "
        f"{points(average(gain, **clearest))} for GPT-2 Large, and random labels keep all of that, as they do for the "
        "smaller model. This is the paper's finding. With direct scoring, demonstrations do not clearly help either "
        "model there, so the small gap shows little.",
        "In classification with direct scoring, the draw matters. Demonstrations add "
        f"{average(gain, **direct).value:.1f} points for GPT-2 Large. The authors' random labels cost "
        f"{average(authors_gap, **direct).value:.1f}, and fairly drawn ones take the whole gain away. With channel "
        f"scoring the gain is {average(gain, **channel).value:.1f}, and the two draws cost "
        f"{average(authors_gap, **channel).value:.1f} and {average(gap, **channel).value:.1f}. But even with gold "
        "labels neither model is 5 points above guessing, so what is lost need not be skill at the task.",
    )


def any_run(gap: pd.DataFrame) -> None:
    answer(in_brief(gap))
