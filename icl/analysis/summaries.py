"""Tables of scores and of paired differences: for each task, and averaged over the tasks of each kind."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from icl.analysis.intervals import Estimate
from icl.analysis.metrics import runs
from icl.analysis.pairing import Group, Side, groups, paired
from icl.analysis.predictions import Measure, predict
from icl.common.errors import IclError
from icl.common.parameters import name_of
from icl.variants import percent_correct


def _columns(name: str, score: Estimate, logprob: Estimate) -> dict[str, float]:
    return dict(zip([name, "low", "high", "logprob", "logprob_low", "logprob_high"], (*score, *logprob), strict=True))


def _method(group: Group, measure: Measure) -> dict[str, Any]:
    return {"tasks": group.tasks, "seeds": group.seeds, "rule": measure.rule, "calibrated": measure.calibrate}


def summarise(
    scores: pd.DataFrame, rule: str = "mean", *, calibrate: bool = False, metric: str = "auto"
) -> pd.DataFrame:
    """Score each task, and average over seeds and then over the tasks of each kind.

    Args:
        scores: What `Experiment.run` returned.
        rule: `mean` chooses the option with the lowest loss per token, as the authors' code does. `sum` chooses by the
            summed loss, as the paper's formula does.
        calibrate: In classification, first subtract from each class's loss its mean over the run's items. This batch
            calibration (Zhou et al. 2023) removes a leaning to one label, and needs no labels and no scoring.
        metric: `auto` is macro-F1 over the classes in the gold labels for classification, and accuracy for
            multi-choice. `auc` is macro one-against-rest ROC AUC for classification, which ignores where the model
            draws the line between classes.

    Returns:
        A row for each task, and one whose `task` is `"average"` for each `kind`. `score` is in points, and `low` and
        `high` bound its 95% interval. `logprob`, `logprob_low` and `logprob_high` are the same for the log-probability
        of the right answer among the options. `chance` and `majority` are the scores of guessing and of always giving
        the commonest answer. `collapsed` counts the runs that gave one label to every item.

    Example:
        >>> scores = icl.Experiment(tasks="six", methods="channel").run()
        >>> summary = icl.summarise(scores).query("task == 'average' and kind == 'multi-choice'")
        >>> summary["variant"].tolist()
        ['none', 'gold', 'random']
    """
    measure, rows = Measure(rule=rule, calibrate=calibrate, metric=metric), []
    for names, group in groups(runs(predict(scores, measure))):
        score = group.estimate(group.rows["score"]).within(0, 100)
        logprob = group.estimate(group.rows["logprob"]).within(-np.inf, 0)
        means = {name: group.mean(name) for name in ("chance", "majority", "k_kept", "items")}
        collapsed = {"collapsed": int(group.rows["collapsed"].sum())}
        rows.append(names | _columns("score", score, logprob) | means | collapsed | _method(group, measure))
    return pd.DataFrame(rows)


def contrast(items: pd.DataFrame, sides: Sequence[Side], weights: Sequence[float], measure: Measure) -> pd.DataFrame:
    """A weighted sum of the sides' scores, formed within each seed before anything is averaged."""

    def total(group: Group, column: str) -> Estimate:
        return group.estimate(sum(weight * group.rows[f"{column}_{i}"] for i, weight in enumerate(weights)))

    most = 100 * sum(weight for weight in weights if weight > 0)  # since each score is between 0 and 100
    rows = []
    for names, group in groups(paired(items, sides)):
        difference = total(group, "score").within(-most, most)
        rows.append(names | _columns("difference", difference, total(group, "logprob")) | _method(group, measure))
    return pd.DataFrame(rows)


def compare(
    scores: pd.DataFrame,
    a: Any,
    b: Any,
    on: str = "variant",
    rule: str = "mean",
    *,
    between: tuple[str, Any, Any] | None = None,
    calibrate: bool = False,
    metric: str = "auto",
) -> pd.DataFrame:
    """Take `a` minus `b`, paired by seed on the items that both have.

    Args:
        scores: What `Experiment.run` returned.
        a: A value of the column `on`, such as `"gold"`.
        b: Another. `"none"` is compared with every k.
        on: Any column of the cell but `task` and `seed`.
        rule: As for `summarise`.
        between: A column and two of its values, such as `("model", big, small)`. The result is then the difference in
            the first, less the difference in the second.
        calibrate: As for `summarise`.
        metric: As for `summarise`.

    Returns:
        Rows as `summarise` gives. `difference` is in points and `logprob` in nats, and each has a 95% interval.
        `comparison` says what was subtracted from what.

    Example:
        >>> scores = icl.Experiment(tasks="six").run()
        >>> gaps = icl.compare(scores, "gold", "random", between=("method", "direct", "channel"))
        >>> gaps["comparison"].iloc[0]
        '(gold − random) in direct, less that in channel'
    """
    measure = Measure(rule=rule, calibrate=calibrate, metric=metric)
    a, b = name_of(a), name_of(b)
    if a == b:
        raise IclError(f"Both sides of the comparison are {a!r}. Give two different values of {on}.")
    sides, weights, comparison = [{on: a}, {on: b}], [1, -1], f"{a} − {b}"
    if between is not None:
        column, first, second = _checked(between, on)
        sides = [side | {column: value} for value in (first, second) for side in sides]
        where = "at k =" if column == "k" else "in"
        weights, comparison = [1, -1, -1, 1], f"({comparison}) {where} {first}, less that {where} {second}"
    return contrast(predict(scores, measure), sides, weights, measure).assign(comparison=comparison)


def _checked(between: Any, on: str) -> tuple[str, Any, Any]:
    if not isinstance(between, tuple | list) or len(between) != 3 or between[0] == on or between[1] == between[2]:
        raise IclError(f"between needs a column other than {on} and two of its values, as in ('model', big, small).")
    return between[0], between[1], between[2]


def slope(scores: pd.DataFrame, rule: str = "mean", *, calibrate: bool = False, metric: str = "auto") -> pd.DataFrame:
    """Fit a line to the score against the share of correct labels, within each task and seed.

    Args:
        scores: Scores of two or more of the variants `gold` and `correct-0` to `correct-100`. Others are ignored.
        rule: As for `summarise`.
        calibrate: As for `summarise`.
        metric: As for `summarise`.

    Returns:
        Rows as `compare` gives. `difference` is the line's change from no label right to all right.

    Example:
        >>> variants = ["gold", "correct-50", "correct-0"]
        >>> scores = icl.Experiment(tasks="glue-rte", variants=variants, methods="channel", seeds=[100, 13, 21]).run()
        >>> icl.slope(scores)["task"].tolist()
        ['glue-rte', 'average']
    """
    measure = Measure(rule=rule, calibrate=calibrate, metric=metric)
    items = predict(scores, measure)
    by_share = {percent_correct(name): name for name in items["variant"].unique()}
    known = {share: name for share, name in by_share.items() if share is not None}
    if len(known) < 2:
        raise IclError("A slope needs two shares of correct labels. Run variants such as gold and correct-0.")
    x = np.array(list(known)) / 100
    weights = (x - x.mean()) / np.sum((x - x.mean()) ** 2)  # least squares
    sides = [{"variant": name} for name in known.values()]
    return contrast(items, sides, weights.tolist(), measure).assign(comparison="all labels right − all wrong, fitted")


def share_of_gain(
    scores: pd.DataFrame, variant: Any, rule: str = "mean", *, calibrate: bool = False, metric: str = "auto"
) -> pd.DataFrame:
    """Take (variant − none) / (gold − none): how much of what demonstrations gain a variant keeps.

    Args:
        scores: Scores of `none`, `gold` and the variant.
        variant: Its name.
        rule: As for `summarise`.
        calibrate: As for `summarise`.
        metric: As for `summarise`.

    Returns:
        Rows as `summarise` gives. `share` is in percent, with Fieller's 95% interval. It is empty where the gain
        itself is not clearly above zero, since a ratio to nothing can be anything.

    Example:
        >>> scores = icl.Experiment(tasks="paper", methods="channel").run()
        >>> icl.share_of_gain(scores, "gold").query("task == 'average'")["share"].round().tolist()
        [100.0, 100.0]
    """
    measure = Measure(rule=rule, calibrate=calibrate, metric=metric)
    return shares(predict(scores, measure), name_of(variant), measure)


def shares(items: pd.DataFrame, variant: str, measure: Measure) -> pd.DataFrame:
    def share(group: Group, column: str) -> Estimate:
        varied, gold, none = (group.rows[f"{column}_{i}"] for i in range(3))
        return group.ratio(100 * (varied - none), gold - none) or Estimate(np.nan)

    sides = [{"variant": name} for name in (variant, "gold", "none")]
    return pd.DataFrame(
        names | _columns("share", share(group, "score"), share(group, "logprob")) | _method(group, measure)
        for names, group in groups(paired(items, sides))
    )
