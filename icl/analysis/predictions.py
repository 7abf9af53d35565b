"""From the losses of an item's options to the option that the model chooses."""

from typing import Annotated

import numpy as np
import pandas as pd
from scipy.special import softmax

from icl.cells import CELL, SCORES
from icl.common.errors import IclError
from icl.common.parameters import Parameters, one_of


class Measure(Parameters):
    """How losses become a score. `summarise` describes each."""

    rule: Annotated[str, one_of("rule", "mean", "sum")] = "mean"
    calibrate: bool = False
    metric: Annotated[str, one_of("metric", "auto", "auc")] = "auto"


AS_IN_THE_PAPER = Measure()


def _options(scores: pd.DataFrame) -> pd.DataFrame:
    """The scores in order, with a number `id` for each item of each cell."""
    if missing := [column for column in SCORES if column not in scores]:
        raise IclError(f"These scores have no column {missing[0]!r}. Pass what Experiment.run() returned.")
    if scores.empty or not np.isfinite(scores["nll"]).all():
        raise IclError(
            "These scores are empty, or hold a loss that is not a number. Pass what Experiment.run() returned."
        )
    blank = {name: scores[name].astype(object).fillna("") for name in ("corpus", "label")}  # a CSV turns "" to NaN
    options = scores.assign(**blank)[SCORES]
    options["id"] = options.groupby([*CELL, "item"], sort=False).ngroup()
    return options.drop_duplicates(["id", "option"]).sort_values(["id", "option"], ignore_index=True)


def calibrated(options: pd.DataFrame, column: str) -> pd.Series:
    """Batch calibration: take from each class's loss its mean over the run's items. No label is looked at."""
    bias = options.groupby([*CELL, "option"], sort=False)[column].transform("mean")
    return options[column] - bias.where(options["kind"] == "classification", 0)


def _logprob(options: pd.DataFrame) -> pd.Series:
    """log P(right answer) among an item's options. An option that repeats the right answer counts once."""
    repeats_gold = options["is_gold"] & (options.groupby("id")["is_gold"].cumsum() > 1)
    distinct = options[~repeats_gold]
    excess = distinct["nll"] - distinct.groupby("id")["nll"].transform("min")  # so that no exponential underflows
    mass = np.exp(-excess).groupby(distinct["id"]).sum()
    return -excess.groupby(distinct["id"].where(distinct["is_gold"])).first().to_numpy() - np.log(mass)


def predict(scores: pd.DataFrame, measure: Measure = AS_IN_THE_PAPER) -> pd.DataFrame:
    """One row for each item. The option with the lowest loss wins, and the first wins a tie.

    The `mean` rule divides a loss by its target's tokens, as the authors' code does. `sum` is the paper's argmax P.
    `logprob` uses summed losses under either rule.
    """
    options = _options(scores)
    options["loss"] = options["nll"] / options["target_tokens"] if measure.rule == "mean" else options["nll"]
    if measure.calibrate:
        options["loss"], options["nll"] = calibrated(options, "loss"), calibrated(options, "nll")

    by_item = options.groupby("id")
    chosen = options.loc[by_item["loss"].idxmin()].reset_index(drop=True)
    right = options.loc[by_item["is_gold"].idxmax()].reset_index(drop=True)
    items = chosen[[*CELL, "kind", "item", "k_kept"]].assign(
        predicted=chosen["option"],
        predicted_label=chosen["label"],
        gold=right["option"],
        gold_label=right["label"],
        correct=chosen["is_gold"],
        logprob=_logprob(options),
        chance=by_item["is_gold"].mean(),
    )
    if measure.metric == "auc":
        starts = by_item.size().cumsum().to_numpy()[:-1]
        items["probabilities"] = [softmax(-losses) for losses in np.split(options["loss"].to_numpy(), starts)]
    return items
