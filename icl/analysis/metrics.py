"""The metrics of one run: one cell's items, under one seed."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from icl.cells import CELL
from icl.common.errors import IclError
from icl.protocols import protocol_for

METRIC = {"classification": "macro-F1", "multi-choice": "accuracy"}
Column = NDArray[Any]


class Result(NamedTuple):
    """A run's score, and what guessing and always giving the commonest answer would score. All are in points."""

    metric: str
    score: float
    chance: float
    majority: float


def macro_f1(gold: Column, predicted: Column) -> float:
    """Only the classes among the gold labels count."""
    classes = np.unique(gold)[:, None]
    is_class, said = gold == classes, predicted == classes  # a row for each class
    f1 = 2 * (is_class & said).sum(axis=1) / (is_class.sum(axis=1) + said.sum(axis=1))
    return 100 * float(f1.mean())


def _auc(own: Column, others: Column) -> float:
    """The share of pairs in which `own` is higher, with half for a tie. scikit-learn's is too slow for a whole grid."""
    ordered = np.sort(others)
    below = np.searchsorted(ordered, own, side="left")
    tied = np.searchsorted(ordered, own, side="right") - below
    return float(np.mean(below + tied / 2)) / len(others)


def macro_auc(gold: Column, probabilities: Column) -> float:
    """For each class, how often one of its items gets more of that class's probability than another item does."""
    classes = np.unique(gold)
    if len(classes) < 2:
        raise IclError("AUC needs two classes among the items of each run. Use a larger n_eval, or other items.")
    areas = [_auc(probabilities[gold == c, c], probabilities[gold != c, c]) for c in classes]
    return 100 * float(np.mean(areas))


def dealt_f1(gold: Column, predicted: Column) -> float:
    """The mean macro-F1 over all ways of dealing the same predictions to the items.

    Of a class's p predictions, g * p / n fall on its g items on average, and its F1 is 2 * hits / (g + p).
    """
    classes = np.unique(gold)[:, None]
    g, p = (gold == classes).sum(axis=1), (predicted == classes).sum(axis=1)
    return 100 * float(np.mean(2 * g * p / (len(gold) * (g + p))))


def _result(run: dict[str, Column], metric: str) -> Result:
    gold, predicted, guess = run["gold"], run["predicted"], run["chance"].mean()
    if run["kind"][0] == "multi-choice" or metric == "accuracy":
        score, chance, majority = 100 * run["correct"].mean(), 100 * guess, 100 * np.mean(gold == run["commonest"])
        if metric == "skill":
            return Result("skill", score - chance, 0, majority - chance)
        return Result("accuracy", score, chance, majority)
    if metric == "auc":
        return Result("AUC", macro_auc(gold, np.stack(list(run["probabilities"]))), 50, 50)
    if metric == "skill":
        return Result("skill", macro_f1(gold, predicted) - dealt_f1(gold, predicted), 0, 0)
    shares = np.unique(gold, return_counts=True)[1] / len(gold)
    guessing_f1 = 2 * shares * guess / (shares + guess)  # precision is the class's share, and recall 1 / classes
    return Result("macro-F1", macro_f1(gold, predicted), 100 * guessing_f1.mean(), macro_f1(gold, run["commonest"]))


def rows_by(table: pd.DataFrame, columns: list[str]) -> list[NDArray[np.intp]]:
    """The positions of the rows that agree in `columns`, for each such group in the order of first appearance."""
    return sorted(table.groupby(columns, sort=False).indices.values(), key=lambda at: at[0])


def _commonest(items: pd.DataFrame) -> Column:
    """The commonest answer over all of a task's items. Chosen within one run's few, it would flatter itself."""
    item, gold = items["item"].to_numpy(), items["gold"].to_numpy()
    commonest = np.zeros(len(items), int)
    for at in rows_by(items, ["task", "variant", "protocol"]):
        _, first = np.unique(item[at], return_index=True)
        commonest[at] = np.bincount(gold[at[first]]).argmax()
    return commonest


def runs(items: pd.DataFrame, metric: str = "auto") -> pd.DataFrame:
    """One row for each cell of `predict`'s result. `step` is what one of its items is worth, in points."""
    names = ["kind", "gold", "predicted", "correct", "chance", "logprob", "k_kept", "probabilities"]
    columns = {name: items[name].to_numpy() for name in names if name in items}  # a frame for each run is far slower
    columns["commonest"] = _commonest(items)
    cells, rows = rows_by(items, [*CELL, "kind"]), []
    for at in cells:
        run = {name: column[at] for name, column in columns.items()}
        one_answer = len(set(run["predicted"])) == 1 and len(set(run["gold"])) > 1
        collapsed = one_answer and run["kind"][0] == "classification"
        rows.append((*_result(run, metric), collapsed, len(at), run["logprob"].mean(), run["k_kept"].mean()))
    found = pd.DataFrame(rows, columns=[*Result._fields, "collapsed", "items", "logprob", "k_kept"])
    named = items[[*CELL, "kind"]].iloc[[at[0] for at in cells]].reset_index(drop=True)
    protocols = map(protocol_for, named["protocol"], named["variant"])
    independent = [protocol.independent_tasks for protocol in protocols]
    return named.join(found).assign(step=100 / found["items"], runs=1, independent=independent)
