"""What a user should know about the scores of a run."""

import pandas as pd

from icl.common.errors import warn
from icl.common.words import listing
from icl.runs.jobs import Job
from icl.runs.sources import Sources


def note_cuts(scores: pd.DataFrame) -> None:
    cut = scores[scores["cut"]].groupby("task", sort=False)["item"].nunique()
    if len(cut):
        counts = ", ".join(f"{count} of {task}" for task, count in cut.items())
        warn(f"Test items were cut to 254 tokens, or to the model's window: {counts}.")


def note_lost_demonstrations(scores: pd.DataFrame) -> None:
    lost = scores[(scores["k"] > 0) & (scores["k_kept"] == 0)].groupby("task", sort=False)["item"].nunique()
    if len(lost):
        counts = ", ".join(f"{count} of {task}" for task, count in lost.items())
        warn(f"No demonstration fits beside some test items: {counts}. Choose a model with a larger window.")


def _losses(job: Job, sources: Sources) -> list[list[float]]:
    """For each item, the losses of its options. An option that repeats another's text counts once."""
    test, by_item = sources.task(job.cell.task).test, dict[int, dict[str, float]]()
    for item, option, nll in job.rows()[["item", "option", "nll"]].tolist():
        by_item.setdefault(item, {})[test[item].options[option]] = nll
    return [list(by_text.values()) for by_text in by_item.values()]


def note_ties(jobs: list[Job], sources: Sources, dtype: str) -> None:
    """Half precision has so few values that options often tie. In float32 two poor ones may, by harmless chance."""
    items = tied = best_tied = 0
    models: dict[str, None] = {}
    for job in jobs:
        for losses in _losses(job, sources):
            items += 1
            if len(set(losses)) < len(losses):
                tied += 1
                best_tied += losses.count(min(losses)) > 1
                models[job.cell.model] = None
    if best_tied or (tied and dtype != "float32"):
        remedy = "Check that the model sees them as different." if dtype == "float32" else "Use dtype='float32'."
        warn(
            f"{tied:,} of {items:,} items have options that tie exactly, with {listing(models)} in {dtype}. "
            f"In {best_tied:,} the best ones tie, and the first of them is chosen. {remedy}"
        )
