"""The scores at hand for each cell of a run. They are kept as bare arrays, since a frame for each cell is large."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from icl.cells import CELL, Cell
from icl.store.scores import STORED

_TYPES = {"kind": object, "label": object, "is_gold": bool, "nll": float, "cut": bool}
_ROW = np.dtype([(name, _TYPES.get(name, np.int64)) for name in STORED if name not in CELL])


@dataclass(slots=True)
class Rows:
    """The items that are wanted of one cell, and their scores so far."""

    items: list[int]
    batches: list[np.ndarray] = field(default_factory=list)  # oldest first

    def add(self, scores: pd.DataFrame | pa.Table | np.ndarray, items: list[int]) -> None:
        """Keep the rows of these items."""
        wanted = np.isin(scores["item"], items)
        batch = np.empty(wanted.sum(), _ROW)
        for name in _ROW.names or ():
            values = np.asarray(scores[name])[wanted]
            batch[name] = list(map(sys.intern, values)) if _ROW[name].hasobject else values
        self.batches.append(batch)

    @property
    def missing(self) -> list[int]:
        have = {item for batch in self.batches for item in batch["item"].tolist()}
        return [item for item in self.items if item not in have]

    def in_order(self) -> np.ndarray:
        """In the order of the items and their options, each with its newest score."""
        rows = np.concatenate(self.batches)
        place = {item: i for i, item in enumerate(self.items)}
        pairs = zip(rows["item"].tolist(), rows["option"].tolist(), strict=True)
        newest = {(place[item], option): i for i, (item, option) in enumerate(pairs)}
        return rows[[newest[key] for key in sorted(newest)]]


def gather(cells: Sequence[Cell], rows: Sequence[Rows]) -> pd.DataFrame:
    """The scores of every cell as one frame, each under its cell's own names."""
    parts = [own.in_order() for own in rows]
    names = pd.DataFrame(cells)
    cell_of_row = np.repeat(np.arange(len(cells)), [len(part) for part in parts])
    scores = names.take(cell_of_row).reset_index(drop=True).join(pd.DataFrame(np.concatenate(parts)))[STORED]
    if names.duplicated().any():  # two experiments have asked for one cell
        scores = scores.drop_duplicates([*CELL, "item", "option"], ignore_index=True)
    return scores
