"""Which cells a run has, and which items of each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from icl.common.errors import IclError, unknown, warn
from icl.prompts.cell import Cell
from icl.prompts.manual import MANUAL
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

    def among(self, scores: np.ndarray, split_size: int) -> list[int] | None:
        """The same rows, read from the ranks of published scores. None if those do not hold them all."""
        by_rank = scores["rank"].argsort()
        ranked: list[int] = pd.unique(scores["item"][by_rank]).tolist()
        if self.items:
            return list(self.items) if set(self.items) <= set(ranked) else None
        return ranked[: self.size] if len(ranked) >= min(self.size or split_size, split_size) else None


def _objection(cell: Cell, sources: Sources) -> tuple[str, str] | None:
    """Why a cell does not apply, in words that its task's name completes, and what to choose otherwise."""
    variant, template = sources.variant(cell.variant), sources.template(cell.template)
    if cell.template == "manual" and cell.task not in MANUAL:
        return "There is no manual template for", "other tasks"
    if variant.needs_classes and sources.kind(cell.task) != "classification":
        return f"{cell.variant} needs classes, so it does not apply to", "other tasks"
    if template.chat and cell.method == "channel":
        return "A chat model writes answers, not inputs, so chat has no channel method for", "methods='direct'"
    if template.chat and variant.unpaired:
        return f"A chat's turns come in pairs, so {cell.variant} has no meaning in chat for", "other variants"
    return None


def _check_words(cells: list[Cell], sources: Sources) -> None:
    """A template's words may serve several tasks, but each must rename a class of one of them."""
    for template in map(sources.template, dict.fromkeys(cell.template for cell in cells)):
        if not template.words:
            continue
        names = dict.fromkeys(cell.task for cell in cells if cell.template == template.name)
        classes = [label for name in names for label in sources.task(name).classes]
        if not classes:
            raise IclError(f"Multi-choice has no classes to rename. Leave words out of the template {template.name}.")
        for label in template.words:
            if label.casefold() not in map(str.casefold, classes):
                raise IclError(f"In the words of the template {template.name}: {unknown('class', label, classes)}")


def applicable(wanted: list[tuple[Cell, Sample]], sources: Sources) -> list[tuple[Cell, Sample]]:
    """The cells that apply to their tasks. The others are left out aloud."""
    kept = []
    left_out: dict[tuple[str, str], list[str]] = {}
    for cell, sample in wanted:
        if objection := _objection(cell, sources):
            left_out.setdefault(objection, []).append(cell.task)
        else:
            kept.append((cell, sample))
    reasons = [f"{reason} {', '.join(dict.fromkeys(names))}." for (reason, _), names in left_out.items()]
    if not kept:
        cause = " ".join(reasons) or "No task is of the kind that is needed."
        remedy = " or ".join(dict.fromkeys(remedy for _, remedy in left_out)) or "other tasks"
        raise IclError(f"{cause} Nothing is left to run: choose {remedy}.")
    _check_words([cell for cell, _ in kept], sources)
    for reason in reasons:
        warn(f"{reason} Those cells are left out.")
    return kept
