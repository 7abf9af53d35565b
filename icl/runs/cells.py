"""Which cells a run has, and which items of each."""

from dataclasses import dataclass

import pandas as pd

from icl.common.errors import IclError, warn
from icl.prompts import templates
from icl.prompts.cell import Cell
from icl.runs.sources import Sources
from icl.tasks.task import Task


@dataclass(frozen=True)
class Sample:
    """Which evaluation rows to score: exact `items`, or else the first `size` of a seed's list (None: all of it)."""

    size: int | None
    items: tuple[int, ...] | None

    def of(self, task: Task, seed: int) -> list[int]:
        if self.items and max(self.items) >= len(task.test):
            raise IclError(f"{task.name} has no item {max(self.items)}. Choose items from 0 to {len(task.test) - 1}.")
        return list(self.items) if self.items else task.item_order(seed)[: self.size]

    def among(self, scores: pd.DataFrame, split_size: int) -> list[int] | None:
        """The same rows, read from the ranks of published scores. None if those do not hold them all."""
        by_rank = scores["rank"].to_numpy().argsort()
        ranked: list[int] = pd.unique(scores["item"].to_numpy()[by_rank]).tolist()
        if self.items:
            return list(self.items) if set(self.items) <= set(ranked) else None
        return ranked[: self.size] if len(ranked) >= min(self.size or split_size, split_size) else None


def _objection(cell: Cell, sources: Sources) -> str:
    """Why a cell does not apply, in words that its task's name completes. Empty if it does."""
    if cell.template == "manual" and cell.task not in templates.MANUAL:
        return "There is no manual template for"
    if sources.variant(cell.variant).needs_classes and sources.kind(cell.task) != "classification":
        return f"{cell.variant} needs classes, so it does not apply to"
    return ""


def applicable(wanted: list[tuple[Cell, Sample]], sources: Sources) -> list[tuple[Cell, Sample]]:
    """The cells that apply to their tasks. The others are left out aloud."""
    kept = []
    left_out: dict[str, list[str]] = {}
    for cell, sample in wanted:
        if objection := _objection(cell, sources):
            left_out.setdefault(objection, []).append(cell.task)
        else:
            kept.append((cell, sample))
    reasons = [f"{objection} {', '.join(dict.fromkeys(names))}." for objection, names in left_out.items()]
    if not kept:
        cause = " ".join(reasons) or "No task is of the kind that is needed."
        raise IclError(f"{cause} Nothing is left to run: choose other tasks.")
    for reason in reasons:
        warn(f"{reason} Those cells are left out.")
    return kept
