"""Setting runs side by side on the items that they share, and grouping them into the rows of a table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from icl.analysis.intervals import Estimate, Table, estimate, share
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
        task_at, tasks = pd.factorize(rows["task"])
        seed_at, seeds = pd.factorize(rows["seed"])
        self._at, self._shape = (task_at, seed_at), (len(tasks), len(seeds))
        self.tasks, self.fewest_seeds = len(tasks), int(np.bincount(task_at).min())

    def table(self, values: Any) -> Table:
        table = np.full(self._shape, np.nan)
        table[self._at] = values
        return table

    def estimate(self, values: Any, steps: Any = 0) -> Estimate:
        return estimate(self.table(values), self.table(steps), self.independent)

    def share(self, kept: Any, gain: Any, steps: Any = 0) -> Estimate:
        return share(self.table(kept), self.table(gain), self.table(steps), self.independent)

    def mean(self, column: str) -> float:
        return float(np.nanmean(self.table(self.rows[column]), axis=1).mean())


def groups(by_run: pd.DataFrame, per_seed: bool = False) -> Iterator[tuple[dict[str, Any], Group]]:
    """For each setting, a group for each task and then one for their average, with the columns that name it."""
    if (by_run["task"] == AVERAGE).any():
        raise IclError(f"A task is named {AVERAGE!r}, as the rows of averages are. Rename it.")
    naming = [name for name in [*CELL, "kind", "metric"] if name in by_run and (per_seed or name != "seed")]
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
        value = value if column == "k" else str(value)
        if not (items[column] == value).any():
            raise Unpaired(unknown(f"{column} in these scores", value, map(str, items[column].unique())))
        if not (column == "k" and side.get("variant") == "none"):  # `none` meets every k
            part = part[part[column] == value]
    return part


def _is_fixed(part: pd.DataFrame, column: str) -> bool:
    """Whether each setting of one side has a single value of this column."""
    others = [name for name in [*COMPARABLE, "kind"] if name != column]
    return bool(part.groupby(others)[column].nunique().max() == 1)


def _keys(parts: list[pd.DataFrame], sides: Sequence[Side]) -> list[list[str]]:
    """For each side, the columns in which its runs must agree with the other sides'."""
    following = [name for column in sides[0] for name in _FOLLOWS.get(column, [])]
    differing = [name for name in following if pd.concat(part[name] for part in parts).nunique() > 1]
    keys = []
    for part, side in zip(parts, sides, strict=True):
        free = [*side, *(name for name in differing if _is_fixed(part, name))]
        if side.get("variant") == "none":
            free.append("k")
        keys.append([name for name in [*CELL, "kind"] if name not in free])
    return keys


def paired(items: pd.DataFrame, sides: Sequence[Side], metric: str) -> pd.DataFrame:
    """One row for each run that all `sides` have, with side i's `score_i` and `logprob_i` on the shared items."""
    parts = [_pick(items, side) for side in sides]
    keys = _keys(parts, sides)
    shared = parts[0][[*keys[0], "item"]]
    for part, own in zip(parts[1:], keys[1:], strict=True):
        shared = shared.merge(part[[*own, "item"]])
    if shared.empty:
        names = " and ".join(", ".join(map(repr, side.values())) for side in sides)
        raise Unpaired(f"No item was scored under {names} alike. Run them in one Experiment.")

    result = shared.drop(columns="item").drop_duplicates()
    for i, (part, own) in enumerate(zip(parts, keys, strict=True)):
        by_run = runs(part.merge(shared[[*own, "item"]].drop_duplicates()), metric)
        names_of_side = ("score", "logprob", "chance", "step", "collapsed", "independent")
        values = {f"{name}_{i}": by_run[name] for name in names_of_side}
        result = result.merge(by_run[[*own, "metric"]].assign(**values))
    return result.assign(
        runs=len(sides),
        collapsed=result.filter(like="collapsed_").sum(axis=1),
        independent=result.filter(like="independent_").all(axis=1),
    )


def weighted(by_run: pd.DataFrame, weights: Sequence[float]) -> pd.DataFrame:
    """Adds a weighted sum of the sides of `paired`'s result. The luck that they share within a seed cancels."""
    sums = {
        name: sum(weight * by_run[f"{name}_{i}"] for i, weight in enumerate(weights)) for name in ("score", "logprob")
    }
    step = np.sqrt(sum((weight * by_run[f"step_{i}"]) ** 2 for i, weight in enumerate(weights)))
    return by_run.assign(**sums, step=step, weight=sum(weight for weight in weights if weight > 0))
