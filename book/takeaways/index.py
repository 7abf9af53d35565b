"""The conclusion of notebooks/index.ipynb."""

import pandas as pd

import icl
from icl import plot
from icl_tools.book.pages.takeaways import answer, average, averages, distances, in_brief

PUBLISHED = "92009349"


def published_run(scores: pd.DataFrame, summary: pd.DataFrame, gap: pd.DataFrame) -> None:
    authors_gap = icl.compare(scores, "gold", "random-authors")
    off = distances(summary.query("model == 'gpt2-large'"), plot.paper_scores(3, "GPT-2 Large"))
    choosing = averages(gap, model="gpt2-large", kind="multi-choice")
    fair = averages(gap, model="gpt2-large", kind="classification")
    skewed = averages(authors_gap, model="gpt2-large")
    assert len(off) == 12 and off.max() < 2 and max(choosing).value < 1
    assert max(skewed).value < min(fair).value
    direct = {"model": "gpt2-large", "method": "direct", "kind": "classification"}
    assert average(authors_gap, **direct).sign == 0
    skew = icl.compare(scores, "random-authors", "random")
    assert average(gap, **direct).low > average(authors_gap, **direct).value
    assert sorted(one.sign for one in averages(skew, model="gpt2-large")) == [0, 1]
    assert all(one.high - one.value < 3 for one in choosing + fair + skewed)
    sorting = summary.query("model == 'gpt2-large' and kind == 'classification' and task == 'average'")
    assert (sorting["score"] < sorting["chance"] + 5).all()
    answer(
        "Our rerun of the paper's own GPT-2 Large agrees with it: all 12 bars are within 2 points of the paper's. "
        "In multi-choice tasks, random labels cost less than 1 point. In classification they cost "
        f"{min(skewed).value:.1f} to {max(skewed).value:.1f} points with the paper's random draw, which favours one "
        f"label, and {min(fair).value:.1f} to {max(fair).value:.1f} with a fair one. The draw clearly matters under "
        "only one of the two ways of scoring. Each gap is uncertain by up to 3 points, and in classification the model "
        "is at best a little better than guessing."
    )


def any_run(gap: pd.DataFrame) -> None:
    answer(in_brief(gap))
