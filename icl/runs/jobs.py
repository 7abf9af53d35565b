"""The scores at hand for each cell of a run. They are kept as bare arrays, since a frame for each cell is large."""

import sys
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from icl.prompts.cell import CELL, Cell
from icl.runs.store import STORED

_TYPES = {"kind": object, "label": object, "is_gold": bool, "nll": float, "cut": bool}
_ROW = np.dtype([(name, _TYPES.get(name, np.int64)) for name in STORED if name not in CELL])


@dataclass(slots=True)
class Job:
    """One cell: the items that are wanted, and the scores at hand."""

    cell: Cell
    items: list[int]
    identity: str = ""
    is_published: bool = False  # wholly or in part
    batches: list[np.ndarray] = field(default_factory=list)  # oldest first

    def add(self, scores: pd.DataFrame | np.ndarray) -> None:
        """Keep the rows of the wanted items."""
        wanted = np.isin(scores["item"], self.items)
        batch = np.empty(wanted.sum(), _ROW)
        for name in _ROW.names or ():
            values = np.asarray(scores[name])[wanted]
            batch[name] = list(map(sys.intern, values)) if _ROW[name].hasobject else values
        self.batches.append(batch)

    @property
    def missing(self) -> list[int]:
        have = {item for batch in self.batches for item in batch["item"].tolist()}
        return [item for item in self.items if item not in have]

    def rows(self) -> np.ndarray:
        """In the order of the items and their options, each with its newest score."""
        rows = np.concatenate(self.batches)
        place = {item: i for i, item in enumerate(self.items)}
        pairs = zip(rows["item"].tolist(), rows["option"].tolist(), strict=True)
        newest = {(place[item], option): i for i, (item, option) in enumerate(pairs)}
        return rows[[newest[key] for key in sorted(newest)]]


def gather(jobs: list[Job]) -> pd.DataFrame:
    """The scores of every job as one frame, each under its job's own names."""
    parts = [job.rows() for job in jobs]
    cells = pd.DataFrame([job.cell for job in jobs])
    job_of_row = np.repeat(np.arange(len(jobs)), [len(part) for part in parts])
    names = cells.take(job_of_row).reset_index(drop=True)
    scores = names.join(pd.DataFrame(np.concatenate(parts)))[STORED]
    if cells.duplicated().any():  # two experiments have asked for one cell
        scores = scores.drop_duplicates([*CELL, "item", "option"], ignore_index=True)
    return scores
