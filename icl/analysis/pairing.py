"""Setting runs side by side on the items that they share, and grouping them into the rows of a table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from icl.analysis.intervals import Estimate, Table, estimate, ratio
from icl.analysis.metrics import rows_by, runs
from icl.cells import CELL
from icl.common.errors import IclError, unknown

AVERAGE = "average"
COMPARABLE = [name for name in CELL if name not in ("task", "seed")]
# Columns that follow from one under comparison, and so cannot be matched on if each side has its own.
_FOLLOWS = {"variant": ["corpus"], "model": ["separators", "dtype"], "template": ["separators"]}
Side = Mapping[str, Any]  # the values that pick its runs, such as {"variant": "gold"}


class Unpaired(IclError):
    """The scores lack a side of a comparison, or its sides have no item in common."""


class Group:
    """The runs behind one row of a table: one task's, or all the tasks' of one kind."""

    def __init__(self, rows: dict[str, NDArray[Any]]) -> None:
        self.rows = rows
        self.independent = bool(rows["independent"].all())
        self._at = pd.factorize(rows["task"])[0], pd.factorize(rows["seed"])[0]
        self.tasks, self.seeds = (int(codes.max()) + 1 for codes in self._at)

    def table(self, values: Any) -> Table:
        table = np.full((self.tasks, self.seeds), np.nan)
        table[self._at] = values
        return table

    def estimate(self, values: Any) -> Estimate:
        return estimate(self.table(values), self.independent)

    def ratio(self, top: Any, bottom: Any) -> Estimate | None:
        return ratio(self.table(top), self.table(bottom), self.independent)

    def mean(self, column: str) -> float:
        return float(np.nanmean(self.table(self.rows[column]), axis=1).mean())


def groups(by_run: pd.DataFrame) -> Iterator[tuple[dict[str, Any], Group]]:
    """For each setting, a group for each task and then one for their average, with the columns that name it."""
    naming = [name for name in [*CELL, "kind", "metric"] if name in by_run and name != "seed"]
    columns = {name: by_run[name].to_numpy() for name in by_run}  # a frame for each group would cost far more
    for at in rows_by(by_run, [name for name in naming if name != "task"]):
        names = {name: columns[name][at[0]] for name in naming}
        tasks = columns["task"][at]
        parts = [(task, at[tasks == task]) for task in pd.unique(tasks)]
        for task, part in [*parts, (AVERAGE, at)]:
            yield names | {"task": task}, Group({name: column[part] for name, column in columns.items()})


def _pick(items: pd.DataFrame, side: Side) -> pd.DataFrame:
    part = items
    for column, value in side.items():
        if column not in COMPARABLE:
            raise unknown("column to compare on", column, COMPARABLE)
        if not (items[column] == value).any():
            raise Unpaired(unknown(f"{column} in these scores", value, map(str, items[column].unique())))
        if not (column == "k" and side.get("variant") == "none"):  # `none` meets every k
            part = part[part[column] == value]
    return part


def _keys(parts: list[pd.DataFrame], sides: Sequence[Side]) -> list[list[str]]:
    """For each side, the columns in which its runs must agree with the other sides'."""
    following = [name for column in sides[0] for name in _FOLLOWS.get(column, [])]
    differing = [name for name in following if pd.concat(part[name] for part in parts).nunique() > 1]
    keys = []
    for part, side in zip(parts, sides, strict=True):
        free = [*side, *(name for name in differing if part[name].nunique() == 1)]
        if side.get("variant") == "none":
            free.append("k")
        keys.append([name for name in [*CELL, "kind"] if name not in free])
    return keys


def _match(items: pd.DataFrame, sides: Sequence[Side]) -> tuple[list[pd.DataFrame], list[list[str]], pd.DataFrame]:
    """Each side's predictions, the columns that it is matched on, and the items that all sides have."""
    parts = [_pick(items, side) for side in sides]
    keys = _keys(parts, sides)
    shared = parts[0][[*keys[0], "item"]]
    for part, own in zip(parts[1:], keys[1:], strict=True):
        shared = shared.merge(part[[*own, "item"]])
    if shared.empty:
        names = " and ".join(", ".join(map(repr, side.values())) for side in sides)
        raise Unpaired(f"No item was scored under {names} alike. Run them in one Experiment.")
    return parts, keys, shared


def shared_items(items: pd.DataFrame, sides: Sequence[Side]) -> pd.DataFrame:
    _, _, shared = _match(items, sides)
    return shared


def paired(items: pd.DataFrame, sides: Sequence[Side]) -> pd.DataFrame:
    """One row for each run that all `sides` have, with side i's `score_i` and `logprob_i` on the shared items."""
    parts, keys, shared = _match(items, sides)
    result = shared.drop(columns="item").drop_duplicates()
    for i, (part, own) in enumerate(zip(parts, keys, strict=True)):
        by_run = runs(part.merge(shared[[*own, "item"]].drop_duplicates()))
        values = {f"{name}_{i}": by_run[name] for name in ("score", "logprob", "independent")}
        result = result.merge(by_run[[*own, "metric"]].assign(**values))
    return result.assign(independent=result.filter(like="independent_").all(axis=1))
