"""The conclusion of notebooks/correct_labels.ipynb."""

import pandas as pd

import icl
from icl import plot
from icl.analysis.intervals import Estimate
from icl_tools.book.pages.takeaways import SKILL, answer, answer_for_rerun, average, in_brief, meaning, points, skill

PUBLISHED = "3b9732c8"


def _percent(share: Estimate) -> str:
    return f"{share.value:.0f}% (95% interval {share.low:.0f} to {share.high:.0f})"


def published_run(scores: pd.DataFrame, gain_kept: pd.DataFrame, slopes: pd.DataFrame) -> None:
    kinds = ("classification", "multi-choice")
    wrong = icl.compare(scores, "correct-0", "none")
    sorting, choosing = (average(wrong, kind=kind) for kind in kinds)
    kept_sorting, kept_choosing = (average(gain_kept, kind=kind) for kind in kinds)
    assert sorting.sign > 0 and choosing.sign > 0
    assert all(50 < one.value < 67 for one in (kept_sorting, kept_choosing))
    in_skill = average(skill(scores, "correct-0", "none"))
    assert in_skill.sign == 0 and in_skill.value < 1
    answer(
        f"A third to a half of the gain goes. Over {scores['seed'].nunique()} seeds with every label wrong, "
        f"SmolLM2-360M still beats no demonstrations, by {sorting.value:.0f} points in classification and "
        f"{choosing.value:.0f} in multi-choice tasks. But in classification next to none of that is {SKILL}.",
        figure="The score falls as labels go wrong, but stays above the score with no demonstrations.",
    )

    ranking = average(icl.compare(scores.query("kind == 'classification'"), "correct-0", "none", metric="auc"))
    assert ranking.sign == 0
    steep, gentle = (average(slopes, kind=kind) for kind in kinds)
    assert steep.sign > 0 and gentle.sign > 0
    gptj = plot.paper_scores(4, "GPT-J").pivot(index="kind", columns="variant", values="score")
    assert steep.low < (gptj["gold"] - gptj["correct-0"])["classification"] < steep.high
    assert 73 < kept_sorting.high < 75 < kept_choosing.high < 77
    levels = icl.summarise(scores)
    all_wrong = levels.query("task == 'average' and kind == 'classification' and variant == 'correct-0'").iloc[0]
    assert all_wrong["low"] < all_wrong["chance"] < all_wrong["high"]
    meaning(
        "The lines are not flat, so this model does read its labels. From all wrong to all right, the score rises by "
        f"{points(steep)} in classification, much as it does for the paper's GPT-J. In multi-choice tasks it rises by "
        f"{points(gentle)}.",
        f"Wrong labels keep {_percent(kept_sorting)} of the gain in classification, and {_percent(kept_choosing)} in "
        "multi-choice tasks. The paper's claim needs 75%. Multi-choice only just leaves that possible, and "
        "classification only just rules it out. There, wrong labels merely lift the model to the level of guessing.",
        "The measures disagree in classification. Against no demonstrations, wrong labels change macro-F1 by "
        f"{points(sorting)}, and skill by {points(in_skill)}. AUC, which asks how well the model ranks the items, "
        f"changes by {points(ranking)}.",
    )


def any_run(scores: pd.DataFrame, slopes: pd.DataFrame | None = None) -> None:
    if slopes is None:
        answer_for_rerun(scores, "This run has no wrong labels, so it cannot tell. Add a share below 100.")
    else:
        answer_for_rerun(scores, in_brief(slopes, "the score rises with the share of correct labels"))
