"""Scores made to order, for testing the analysis."""

import numpy as np
import pandas as pd

from icl.cells import Cell

CELL = Cell("m", "float32", "t", "gold", "", "minimal", "direct", "space", 16, 1, "revised")


def scores_for(gold, predicted, classes=None, kind="classification", items=None, **cell):
    """A run in which item i's answer is `gold[i]`, and `predicted[i]` has the lowest loss."""
    gold, predicted = np.asarray(gold), np.asarray(predicted)
    n = classes or max(gold.max(), predicted.max()) + 1
    option = np.tile(np.arange(n), len(gold))
    cell = CELL._replace(**cell)
    columns = {
        "kind": kind,
        "item": np.repeat(np.arange(len(gold)) if items is None else items, n),
        "option": option,
        "label": np.array(list("abcdefgh"))[option] if kind == "classification" else "",
        "is_gold": option == np.repeat(gold, n),
        "nll": np.where(option == np.repeat(predicted, n), 1.0, 2.0),
        "target_tokens": 1,
        "k_kept": cell.k,
    }
    return pd.DataFrame(cell._asdict() | columns)


def with_accuracy(right, of=100, **cell):
    gold = np.arange(of) % 2
    cell |= {"k": 0} if cell.get("variant") == "none" else {}
    return scores_for(gold, np.where(np.arange(of) < right, gold, 1 - gold), kind="multi-choice", **cell)


def runs_of(accuracies, **cell):
    """Five seeds of each variant, each within a point of its accuracy."""
    wobble = np.random.RandomState(0)
    return pd.concat(
        with_accuracy(right + wobble.randint(-1, 2), variant=variant, seed=seed, **cell)
        for variant, right in accuracies.items()
        for seed in range(5)
    )
