"""The conclusion of notebooks/main_result.ipynb."""

from statistics import fmean

import pandas as pd

import icl
from icl import plot
from icl_tools.book.pages.takeaways import (
    SKILL,
    answer,
    answer_for_rerun,
    average,
    averages,
    distances,
    in_brief,
    meaning,
    points,
)

PUBLISHED = "92009349"


def published_run(
    scores: pd.DataFrame,
    gap: pd.DataFrame,
    summary: pd.DataFrame,
    gain: pd.DataFrame,
    skill_gap: pd.DataFrame,
    skill_gain: pd.DataFrame,
) -> None:
    large = "gpt2-large"
    sorting = averages(gap, kind="classification")
    authors_gap = icl.compare(scores, "gold", "random-authors")
    in_skill = averages(skill_gap, kind="classification")
    assert all(abs(one.value) < 1 and one.high < 5 for one in averages(gap, kind="multi-choice"))
    assert all(one.low > 2 for one in sorting) and all(one.sign > 0 for one in in_skill)
    assert all(0 < one.value < 5 for one in averages(authors_gap))
    assert all(one.value < 3 for one in averages(skill_gap, model=large, kind="classification"))
    fresh = fmean(one.value for one in averages(gap, model=large, kind="classification"))
    answer(
        "Only a little. On the paper's tasks, random labels cost its GPT-2 Large less than 1 point in multi-choice "
        f"tasks, and about {fresh:.0f} in classification. Less than 3 of those are {SKILL}.",
        figure="With the paper's own random labels, GPT-2 Large loses about what the paper says. Fresh ones cost more.",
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
    assert average(skill_gain, **direct).sign == 0 and abs(average(skill_gain, **direct).value) < 1
    summed = average(icl.compare(scores, "gold", "random-authors", rule="sum"), **direct)
    assert summed.value > 5 and summed.low > average(authors_gap, **direct).value
    meaning(
        f"GPT-2 Large's twelve bars are {off.mean():.1f} points from the paper's on average, and {off.max():.1f} at "
        "most, when it gets the paper's own random labels in classification.",
        "The clearest case is channel scoring in multi-choice tasks. Demonstrations add "
        f"{points(average(gain, **clearest))} for GPT-2 Large, and random labels keep all of that, as they do for the "
        "smaller model. This is the paper's finding. With direct scoring, demonstrations do not clearly help either "
        "model there, so the small gap shows little.",
        "In classification with direct scoring, the draw matters. Demonstrations add "
        f"{average(gain, **direct).value:.1f} points for GPT-2 Large. The authors' random labels cost "
        f"{average(authors_gap, **direct).value:.1f}, and freshly drawn ones take the whole gain away. With channel "
        f"scoring the gain is {average(gain, **channel).value:.1f}, and the two draws cost "
        f"{average(authors_gap, **channel).value:.1f} and {average(gap, **channel).value:.1f}. Even with gold "
        "labels, neither model is 5 points above guessing.",
        "Skill tells a smaller story than macro-F1. With direct scoring, demonstrations give GPT-2 Large "
        f"{points(average(skill_gain, **direct))} of skill, so their whole gain is a better spread of answers. Random "
        f"labels do take away the little skill that it had: {points(average(skill_gap, **direct))}.",
        "The paper's small gap in direct classification also rests on its code's rule of prediction. With the same "
        f"labels and the formula that the paper prints, that {average(authors_gap, **direct).value:.1f} becomes "
        f"{points(summed)}.",
    )


def any_run(scores: pd.DataFrame, gap: pd.DataFrame) -> None:
    answer_for_rerun(scores, in_brief(gap, "random labels do worse than correct ones"))
