"""From the losses of an item's options to the option that the model chooses."""

from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from icl.analysis.tidy import tidy
from icl.cells import CELL
from icl.common.parameters import Parameters, one_of


class Measure(Parameters):
    """How losses become a score. `summarise` describes each."""

    rule: Annotated[str, one_of("rule", "mean", "sum")] = "mean"
    calibrate: bool = False
    metric: Annotated[str, one_of("metric", "auto", "skill", "accuracy", "auc")] = "auto"


AS_IN_THE_PAPER = Measure()


def calibrated(options: pd.DataFrame, column: str) -> pd.Series:
    """Batch calibration: take from each class's loss its mean over the run's items. No label is looked at."""
    bias = options.groupby([*CELL, "option"], sort=False)[column].transform("mean")
    return options[column] - bias.where(options["kind"] == "classification", 0)


def _logprob(options: pd.DataFrame, column: str) -> NDArray[np.float64]:
    """log P(right answer) among an item's options. An option that repeats the right answer counts once."""
    starts = np.flatnonzero(options["option"] == 0)  # of each item's rows
    is_gold, log_mass = options["is_gold"].to_numpy(), -options[column].to_numpy()
    right = np.maximum.reduceat(np.where(is_gold, log_mass, -np.inf), starts)
    wrong = np.logaddexp.reduceat(np.where(is_gold, -np.inf, log_mass), starts)
    return np.asarray(right - np.logaddexp(right, wrong))


def predict(scores: pd.DataFrame, measure: Measure = AS_IN_THE_PAPER) -> pd.DataFrame:
    """One row for each item. The option with the lowest loss wins, and the first wins a tie.

    The `mean` rule divides a loss by its target's tokens, as the authors' code does. `sum` is the paper's argmax P.
    `logprob` uses summed losses under either rule.
    """
    options = tidy(scores)
    options["loss"] = options["nll"] / options["target_tokens"] if measure.rule == "mean" else options["nll"]
    if measure.calibrate:
        options["loss"], options["nll"] = calibrated(options, "loss"), calibrated(options, "nll")

    by_item = options.groupby("id")
    chosen = options.loc[by_item["loss"].idxmin()].reset_index(drop=True)
    right = options.loc[by_item["is_gold"].idxmax()].reset_index(drop=True)
    items = chosen[[*CELL, "kind", "item", "k_kept"]].assign(
        gold=right["option"],
        predicted=chosen["option"],
        gold_label=right["label"],
        predicted_label=chosen["label"],
        correct=chosen["is_gold"],
        probability=np.exp(_logprob(options, "loss")),
        logprob=_logprob(options, "nll"),
        chance=by_item["is_gold"].mean(),
    )
    if measure.metric == "auc":
        starts = by_item.size().cumsum().to_numpy()[:-1]
        items["probabilities"] = [softmax(-losses) for losses in np.split(options["loss"].to_numpy(), starts)]
    return items


def predictions(scores: pd.DataFrame, rule: str = "mean", calibrate: bool = False) -> pd.DataFrame:
    """Find the answer that the model gives to each item.

    Args:
        scores: What `Experiment.run` returned.
        rule: As for `summarise`.
        calibrate: As for `summarise`.

    Returns:
        A row for each item of each cell, with the cell, `kind`, `item` and `k_kept`. `gold` and `predicted` are the
        numbers of the right and the chosen option, and `gold_label` and `predicted_label` are their classes, which are
        empty in multi-choice. `correct` says whether the choice is right. `probability` is that of the right answer:
        the softmax, over the options, of the negated losses that made the choice.

    Example:
        >>> scores = icl.Experiment(tasks="glue-rte", variants=["gold", "random"], methods="channel").run()
        >>> answers = icl.predictions(scores).pivot(index=["seed", "item"], columns="variant", values="predicted")
        >>> flipped = answers[answers["gold"] != answers["random"]]
        >>> len(answers)  # 5 seeds, 32 items
        160
    """
    return predict(scores, Measure(rule=rule, calibrate=calibrate)).drop(columns=["logprob", "chance"])
