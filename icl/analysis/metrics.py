"""Predictions, and the metrics of one run: one cell's items under one seed."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from icl.common.errors import IclError, unknown
from icl.prompts.cell import CELL
from icl.runs.store import SCORES

METRIC = {"classification": "macro-F1", "multi-choice": "accuracy"}
RULES = ["mean", "sum"]


def rows_by(table: pd.DataFrame, columns: list[str]) -> list[NDArray[np.intp]]:
    """The positions of the rows that agree in `columns`, for each such group in the order of first appearance."""
    return sorted(table.groupby(columns, sort=False).indices.values(), key=lambda at: at[0])


def predict(scores: pd.DataFrame, rule: str = "mean") -> pd.DataFrame:
    """One row for each item. The option with the lowest loss wins, and the first wins a tie.

    The `mean` rule divides a loss by its target's tokens, as the authors' code does. `sum` is the paper's argmax P.
    `logprob` is log P(right answer), normalised over the options. It uses summed losses under either rule.
    """
    if rule not in RULES:
        raise unknown("rule", rule, RULES)
    if missing := [column for column in SCORES if column not in scores]:
        raise IclError(f"These scores have no column {missing[0]!r}. Pass what Experiment.run() returned.")
    if scores.empty or not np.isfinite(scores["nll"]).all():
        raise IclError(
            "These scores are empty, or hold a loss that is not a number. Pass what Experiment.run() returned."
        )

    blank = {name: scores[name].astype(object).fillna("") for name in ("corpus", "label")}  # a CSV turns "" to NaN
    s = scores.assign(**blank)[SCORES]
    s["id"] = s.groupby([*CELL, "item"], sort=False).ngroup()
    s = s.drop_duplicates(["id", "option"]).sort_values(["id", "option"], ignore_index=True)
    s["loss"] = s["nll"] / s["target_tokens"] if rule == "mean" else s["nll"]
    by_item = s.groupby("id")
    chosen, right = (
        s.loc[rows].reset_index(drop=True) for rows in (by_item["loss"].idxmin(), by_item["is_gold"].idxmax())
    )

    lowest = by_item["nll"].min()
    repeats_gold = s["is_gold"] & (by_item["is_gold"].cumsum() > 1)
    mass = np.exp(lowest.to_numpy()[s["id"]] - s["nll"]).mask(repeats_gold, 0).groupby(s["id"]).sum()
    return chosen[[*CELL, "kind", "item", "k_kept"]].assign(
        predicted=chosen["option"],
        predicted_label=chosen["label"],
        gold=right["option"],
        gold_label=right["label"],
        correct=chosen["is_gold"],
        logprob=lowest - right["nll"] - np.log(mass),
        chance=by_item["is_gold"].mean(),
    )


def macro_f1(gold: NDArray[Any], predicted: NDArray[Any]) -> float:
    """In points. Only the classes among the gold labels count."""
    classes = np.unique(gold)[:, None]
    is_class, said = gold == classes, predicted == classes  # a row for each class
    f1 = 2 * (is_class & said).sum(axis=1) / (is_class.sum(axis=1) + said.sum(axis=1))
    return 100 * float(f1.mean())


def runs(items: pd.DataFrame) -> pd.DataFrame:
    """One row for each cell of `predict`'s result, with its score and baselines in points."""
    names = ["kind", "item", "gold", "predicted", "correct", "chance", "logprob", "k_kept"]
    column = {name: items[name].to_numpy() for name in names}
    # The commonest answer is chosen over all of a task's items. Chosen within one run's few, it would flatter itself.
    commonest = np.zeros(len(items), int)
    for at in rows_by(items, ["task", "variant", "protocol"]):
        distinct = at[np.unique(column["item"][at], return_index=True)[1]]
        commonest[at] = np.bincount(column["gold"][distinct]).argmax()
    cells, rows = rows_by(items, [*CELL, "kind"]), []
    for at in cells:
        gold, predicted, chance = column["gold"][at], column["predicted"][at], column["chance"][at].mean()
        if has_classes := column["kind"][at[0]] == "classification":
            shares = np.unique(gold, return_counts=True)[1] / len(gold)
            score, majority = macro_f1(gold, predicted), macro_f1(gold, commonest[at])
            chance = np.mean(2 * shares * chance / (shares + chance))  # precision is the share, recall 1 / classes
        else:
            score, majority = 100 * column["correct"][at].mean(), 100 * np.mean(gold == commonest[at])
        collapsed = has_classes and len(set(predicted)) == 1 and len(set(gold)) > 1
        means = column["logprob"][at].mean(), column["k_kept"][at].mean()
        rows.append((score, 100 * chance, majority, collapsed, len(at), *means))
    found = pd.DataFrame(rows, columns=["score", "chance", "majority", "collapsed", "items", "logprob", "k_kept"])
    return items[[*CELL, "kind"]].iloc[[at[0] for at in cells]].reset_index(drop=True).join(found)
