"""The conclusion of notebooks/templates.ipynb."""

import pandas as pd

from icl_tools.book.pages.takeaways import SKILL, answer, average, averages, in_brief, meaning, points, skill

PUBLISHED = "4de1e2fa"


def published_run(scores: pd.DataFrame, gap: pd.DataFrame, changes: list[pd.DataFrame], gain: pd.DataFrame) -> None:
    assert all(one.low > -5 and one.high < 5 for one in averages(gap, template="manual"))
    [change] = changes
    assert not any(one.sign for one in averages(change, variant="gold"))
    in_skill = average(skill(scores, "gold", "random"), template="manual")
    assert in_skill.low > -5 and in_skill.high < 5
    answer(
        "No. With templates that read like English, random labels cost SmolLM2-360M less than 5 points, in the score "
        f"and in {SKILL}. Nor do gold labels clearly score higher than in a bare prompt. The paper found the same."
    )

    sorting, choosing = (average(change, kind=kind, variant="none") for kind in ("classification", "multi-choice"))
    bare, worded = (average(gain, kind="multi-choice", template=name) for name in ("minimal", "manual"))
    assert choosing.sign > 0 and worded.value < bare.value / 2 and sorting.sign < 0
    meaning(
        "Wording does matter when there are no demonstrations. In multi-choice tasks it then adds "
        f"{points(choosing)}, and the gain from demonstrations falls from {bare.value:.0f} points to "
        f"{worded.value:.0f}. That fits the idea that both do the same job: they say what the task is.",
        "But better English is not always a better prompt. In classification with no demonstrations, the manual "
        f"templates change the score by {points(sorting)}.",
    )


def any_run(gap: pd.DataFrame) -> None:
    answer(in_brief(gap))
