"""The conclusion of notebooks/templates.ipynb."""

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

PUBLISHED = "4de1e2fa"


def published_run(scores: pd.DataFrame, gap: pd.DataFrame, changes: list[pd.DataFrame], gain: pd.DataFrame) -> None:
    assert all(one.low > -5 and one.high < 5 for one in averages(gap, template="manual"))
    [change] = changes
    assert not any(one.sign for one in averages(change, variant="gold"))
    in_skill = average(skill(scores, "gold", "random"), template="manual")
    assert in_skill.low > -5 and in_skill.high < 5
    growth = icl.compare(scores, "gold", "random", between=("template", "manual", "minimal"))
    assert all(one.value < 0 for one in averages(growth))
    answer(
        "No. In a prompt that reads like English, random labels still cost SmolLM2-360M less than 5 points, as the "
        f"paper found. The same goes for {SKILL}.",
        figure="Random labels cost no more in a worded (manual) template than in a bare (minimal) one.",
    )

    sorting, choosing = (average(change, kind=kind, variant="none") for kind in ("classification", "multi-choice"))
    bare, worded = (average(gain, kind="multi-choice", template=name) for name in ("minimal", "manual"))
    assert choosing.sign > 0 and worded.value < bare.value / 2 and sorting.sign < 0
    meaning(
        "As in the paper, correct labels do not clearly score higher in the manual templates than in a bare prompt.",
        "Wording does matter when there are no demonstrations. In multi-choice tasks it then adds "
        f"{points(choosing)}, and the gain from demonstrations falls from {bare.value:.0f} points to "
        f"{worded.value:.0f}. That fits the idea that both do the same job: they say what the task is.",
        "But better English is not always a better prompt. In classification with no demonstrations, the manual "
        f"templates change the score by {points(sorting)}.",
    )


def any_run(shared: pd.DataFrame, first: str, others: list[str]) -> None:
    sentences = []
    for other in others:
        growth = icl.compare(shared, "gold", "random", between=("template", other, first))
        sentences.append(in_brief(growth, f"random labels cost more in the template “{other}” than in “{first}”"))
    alone = "This run has only one template, so it cannot tell what the wording changes."
    answer_for_rerun(shared, *sentences or [alone])
