"""What a user should know about the scores of a run."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from icl.cells import Cell
from icl.common.errors import warn
from icl.common.words import listing
from icl.tasks import Task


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


def _losses(task: Task, rows: np.ndarray) -> list[list[float]]:
    """For each item, the losses of its options. An option that repeats another's text counts once."""
    by_item: dict[int, dict[str, float]] = {}
    for item, option, nll in rows[["item", "option", "nll"]].tolist():
        by_item.setdefault(item, {})[task.test[item].options[option]] = nll
    return [list(by_text.values()) for by_text in by_item.values()]


def note_ties(scored: Iterable[tuple[Cell, Task, np.ndarray]]) -> None:
    """Half precision has so few values that options often tie. In float32 two poor ones may, by harmless chance."""
    items = tied = best_tied = 0
    models: dict[str, str] = {}  # each with its dtype
    for cell, task, rows in scored:
        for losses in _losses(task, rows):
            items += 1
            if len(set(losses)) < len(losses):
                tied += 1
                best_tied += losses.count(min(losses)) > 1
                models[cell.model] = cell.dtype
    is_half = any(dtype in ("bfloat16", "float16") for dtype in models.values())
    if best_tied or is_half:
        remedy = "Use dtype='float32'." if is_half else "Check that the model sees them as different."
        named = [f"{model} in {dtype}" if dtype != "unknown" else model for model, dtype in models.items()]
        warn(
            f"{tied:,} of {items:,} items have options that tie exactly, with {listing(named)}. "
            f"In {best_tied:,} the best ones tie, and the first of them is chosen. {remedy}"
        )
