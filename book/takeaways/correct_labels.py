"""The conclusion of notebooks/correct_labels.ipynb."""

import pandas as pd

import icl
from icl import plot
from icl_tools.book.pages.takeaways import SKILL, answer, answer_for_rerun, average, in_brief, meaning, points, skill

PUBLISHED = "5dc714a2"


def published_run(scores: pd.DataFrame, gain_kept: pd.DataFrame, slopes: pd.DataFrame, summary: pd.DataFrame) -> None:
    kinds = ("classification", "multi-choice")
    wrong = icl.compare(scores, "correct-0", "none")
    sorting, choosing = (average(wrong, kind=kind) for kind in kinds)
    kept_sorting, kept_choosing = (average(gain_kept, kind=kind) for kind in kinds)
    assert sorting.sign > 0 and choosing.sign > 0 and round(sorting.value) == round(choosing.value)
    assert 35 < kept_sorting.value < 65 and 35 < kept_choosing.value < 65
    in_skill = average(skill(scores, "correct-0", "none"))
    assert in_skill.sign == 0 and in_skill.value < 0
    answer(
        "About half of the gain goes. With every label wrong, SmolLM2-360M still beats no demonstrations by about "
        f"{sorting.value:.0f} points. But in classification none of that is {SKILL}.",
        figure="The score falls as labels go wrong, but stays above the score with no demonstrations.",
    )

    ranking = average(icl.compare(scores.query("kind == 'classification'"), "correct-0", "none", metric="auc"))
    assert ranking.value < 0
    steep, gentle = (average(slopes, kind=kind) for kind in kinds)
    assert steep.sign > 0 and gentle.sign > 0
    gptj = plot.paper_scores(4, "GPT-J").pivot(index="kind", columns="variant", values="score")
    assert steep.low < (gptj["gold"] - gptj["correct-0"])["classification"] < steep.high
    assert 75 < kept_sorting.high < 80 and 75 < kept_choosing.high < 80
    all_wrong = summary.query("task == 'average' and kind == 'classification' and variant == 'correct-0'").iloc[0]
    assert sorting.low < 1 and all_wrong["low"] < all_wrong["chance"] < all_wrong["high"]
    meaning(
        "The lines are not flat, so this model does read its labels. From all wrong to all right, the score rises by "
        f"{points(steep)} in classification, much as it does for the paper's GPT-J. In multi-choice tasks it rises by "
        f"{points(gentle)}.",
        f"Wrong labels keep {kept_sorting.value:.0f}% of the gain in classification, and {kept_choosing.value:.0f}% in "
        "multi-choice tasks. Both intervals just reach the 75% that counts as most of the gain, so those verdicts are "
        "inconclusive. In classification, wrong labels only just beat no demonstrations, and leave the model at the "
        "level of guessing.",
        f"The measures disagree there. Against no demonstrations, wrong labels change macro-F1 by {points(sorting)}, "
        f"and skill by {points(in_skill)}. AUC, which asks how well the model ranks the items, changes by "
        f"{points(ranking)}.",
    )


def any_run(scores: pd.DataFrame, slopes: pd.DataFrame | None = None) -> None:
    if slopes is None:
        answer_for_rerun(scores, "This run has no wrong labels, so it cannot tell. Add a share below 100.")
    else:
        answer_for_rerun(scores, in_brief(slopes, "the score rises with the share of correct labels"))
