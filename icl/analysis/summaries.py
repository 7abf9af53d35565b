"""Tables of scores and of paired differences: for each task, and averaged over the tasks of each kind."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from icl.analysis.intervals import Estimate, Table, estimate, ratio
from icl.analysis.metrics import METRIC, predict, rows_by, runs
from icl.common.errors import IclError, unknown
from icl.prompts.cell import CELL
from icl.prompts.protocols import PROTOCOLS

AVERAGE = "average"
# Columns that follow from the one under comparison, and so cannot be matched on if each side has its own.
_FOLLOWS = {"variant": ["corpus"], "model": ["separators", "dtype"]}


class Group:
    """The runs behind one row of a table: one task's, or all the tasks' of one kind."""

    def __init__(self, rows: dict[str, NDArray[Any]]) -> None:
        self.rows = rows
        self.independent = all(PROTOCOLS[rows[name][0]].independent_tasks for name in rows if "protocol" in name)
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
    keys = [name for name in [*CELL, "kind"] if name in by_run and name not in ("task", "seed")]
    columns = {name: by_run[name].to_numpy() for name in by_run}  # a frame for each group would cost far more
    for at in rows_by(by_run, keys):
        names = {name: columns[name][at[0]] for name in [*CELL, "kind"] if name in by_run and name != "seed"}
        tasks = columns["task"][at]
        for task, part in [*((task, at[tasks == task]) for task in pd.unique(tasks)), (AVERAGE, at)]:
            yield names | {"task": task}, Group({name: column[part] for name, column in columns.items()})


def _columns(group: Group, name: str, score: Any, logprob: Any) -> dict[str, Any]:
    values = *group.estimate(score), *group.estimate(logprob)
    return dict(zip([name, "low", "high", "logprob", "logprob_low", "logprob_high"], values, strict=True))


def summarise(scores: pd.DataFrame, rule: str = "mean") -> pd.DataFrame:
    """Macro-F1 (classification) or accuracy (multi-choice) in points, averaged over seeds and then over tasks.

    Rows whose `task` is "average" cover all tasks of one `kind`. `low` and `high` bound a 95% interval, and are empty
    below three seeds. `logprob` is the log-probability of the right answer. `chance` and `majority` are the scores of
    guessing and of always giving the commonest answer. `collapsed` counts runs that predict one label for every item.
    """
    return pd.DataFrame(
        names
        | {"metric": METRIC[names["kind"]]}
        | _columns(group, "score", group.rows["score"], group.rows["logprob"])
        | {name: group.mean(name) for name in ("chance", "majority", "k_kept", "items")}
        | {"collapsed": int(group.rows["collapsed"].sum()), "tasks": group.tasks, "seeds": group.seeds, "rule": rule}
        for names, group in groups(runs(predict(scores, rule)))
    )


def paired(scores: pd.DataFrame, sides: Sequence[Any], on: str = "variant", rule: str = "mean") -> pd.DataFrame:
    """One row for each run that all `sides` have, with side i's `score_i` and `logprob_i` on the shared items."""
    if on not in CELL or on in ("task", "seed"):
        raise unknown("column to compare on", on, [name for name in CELL if name not in ("task", "seed")])
    items = predict(scores, rule)
    for side in sides:
        if not (items[on] == side).any():
            raise unknown(f"{on} in these scores", side, map(str, items[on].unique()))
    parts = [items[items[on] == side] for side in sides]

    differing = [name for name in _FOLLOWS.get(on, []) if pd.concat(part[name] for part in parts).nunique() > 1]

    def keys(part: pd.DataFrame) -> list[str]:
        free = [name for name in differing if part[name].nunique() == 1]
        free += ["k"] if on == "variant" and (part["variant"] == "none").all() else []  # `none` meets every k
        return [name for name in [*CELL, "kind", "item"] if name != on and name not in free]

    shared = parts[0][keys(parts[0])]
    for part in parts[1:]:
        shared = shared.merge(part[keys(part)])
    if shared.empty:
        raise IclError(f"No item was scored under {' and '.join(map(repr, sides))} alike. Run them in one Experiment.")
    pair = [name for name in shared if name != "item"]
    result = shared[pair].drop_duplicates()
    for i, part in enumerate(parts):
        by_run = runs(part.merge(shared[keys(part)].drop_duplicates()))
        values = {f"{name}_{i}": by_run[name] for name in ("score", "logprob", "protocol")}
        result = result.merge(by_run[keys(part)[:-1]].assign(**values))
    return result


def contrast(scores: pd.DataFrame, weights: dict[Any, float], on: str = "variant", rule: str = "mean") -> pd.DataFrame:
    """A weighted sum of scores, formed within each seed before anything is averaged."""

    def total(group: Group, metric: str) -> Any:
        return sum(weight * group.rows[f"{metric}_{i}"] for i, weight in enumerate(weights.values()))

    return pd.DataFrame(
        names
        | {"metric": METRIC[names["kind"]]}
        | _columns(group, "difference", total(group, "score"), total(group, "logprob"))
        | {"tasks": group.tasks, "seeds": group.seeds, "rule": rule}
        for names, group in groups(paired(scores, list(weights), on, rule))
    )


def compare(scores: pd.DataFrame, a: Any, b: Any, on: str = "variant", rule: str = "mean") -> pd.DataFrame:
    """`a` minus `b`, paired by seed and item, for each task and averaged. `on` is the column that holds the two values.

    `difference` is in points, and `logprob` in nats. Each has a 95% interval, which is empty below three seeds.
    """
    if a == b:
        raise IclError(f"Both sides of the comparison are {a!r}. Give two different values of {on}.")
    return contrast(scores, {a: 1, b: -1}, on, rule)


def slope(scores: pd.DataFrame, shares: dict[str, int], rule: str = "mean") -> pd.DataFrame:
    """The least-squares change in score from no label right to all right. `shares` has each variant's percentage."""
    x = np.array(list(shares.values())) / 100
    return contrast(scores, dict(zip(shares, (x - x.mean()) / np.sum((x - x.mean()) ** 2), strict=True)), rule=rule)


def share_of_gain(scores: pd.DataFrame, variant: str, rule: str = "mean") -> pd.DataFrame:
    """(variant - none) / (gold - none) in percent. Empty where the gain itself is not clearly above zero."""

    def columns(group: Group) -> dict[str, float]:
        values: list[float] = []
        for metric in ("score", "logprob"):
            varied, gold, none = (group.rows[f"{metric}_{i}"] for i in range(3))
            values += group.ratio(100 * (varied - none), gold - none) or Estimate(np.nan)
        return dict(zip(["share", "low", "high", "logprob", "logprob_low", "logprob_high"], values, strict=True))

    return pd.DataFrame(
        names | columns(group) for names, group in groups(paired(scores, [variant, "gold", "none"], rule=rule))
    )
