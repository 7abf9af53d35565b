"""The conclusion of notebooks/index.ipynb."""

import pandas as pd

import icl
from icl import plot
from icl_tools.book.pages.takeaways import SKILL, answer, averages, distances, in_brief, skill

PUBLISHED = "92009349"


def published_run(scores: pd.DataFrame, summary: pd.DataFrame, gap: pd.DataFrame) -> None:
    authors_gap = icl.compare(scores, "gold", "random-authors")
    off = distances(summary.query("model == 'gpt2-large'"), plot.paper_scores(3, "GPT-2 Large"))
    choosing = averages(gap, model="gpt2-large", kind="multi-choice")
    ours = averages(gap, model="gpt2-large", kind="classification")
    theirs = averages(authors_gap, model="gpt2-large")
    in_skill = averages(skill(scores, "gold", "random"), model="gpt2-large")
    assert len(off) == 12 and off.max() < 2 and max(choosing).value < 1
    assert max(theirs).value < min(ours).value and all(one.low > 0 and one.value < 3 for one in in_skill)
    sorting = summary.query("model == 'gpt2-large' and kind == 'classification' and task == 'average'")
    assert (sorting["score"] < sorting["chance"] + 5).all()
    learnable = icl.Experiment(models="HuggingFaceTB/SmolLM2-360M", tasks="classic", methods="direct")
    ten_seeds = learnable.replace(seeds=[*learnable.seeds, *range(101, 106)])
    [cost] = averages(icl.compare(ten_seeds.run(), "gold", "random"))
    assert cost.low > 10
    answer(
        "Our rerun of the paper's own GPT-2 Large agrees with it: all 12 bars are within 2 points of the paper's. "
        "Random labels cost less than 1 point in multi-choice tasks. In classification the paper's own random labels "
        f"cost {min(theirs).value:.1f} to {max(theirs).value:.1f} points, and freshly drawn ones about "
        f"{(min(ours).value + max(ours).value) / 2:.0f}. Under 3 of those are {SKILL}: on these tasks the model is "
        "at best a little better than guessing. On tasks that a small model can learn, the lesson can break: "
        f"random labels cost SmolLM2-360M {cost.value:.0f} points with direct scoring."
    )


def any_run(gap: pd.DataFrame) -> None:
    answer(in_brief(gap))
