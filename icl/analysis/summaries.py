"""Tables of scores and of paired differences: for each task, and averaged over the tasks of each kind."""

from typing import Any

import numpy as np
import pandas as pd

from icl.analysis.intervals import Estimate
from icl.analysis.metrics import rows_by, runs
from icl.analysis.pairing import COMPARABLE, Group, groups, paired, weighted
from icl.analysis.predictions import Measure, predict
from icl.common.errors import IclError
from icl.common.parameters import name_of
from icl.variants import percent_correct


def _columns(name: str, score: Estimate, logprob: Estimate) -> dict[str, float]:
    return dict(zip([name, "low", "high", "logprob", "logprob_low", "logprob_high"], (*score, *logprob), strict=True))


def _basis(group: Group, measure: Measure) -> dict[str, Any]:
    """What a row rests on."""
    return {
        "collapsed": int(group.rows["collapsed"].sum()),
        "runs": int(group.rows["runs"].sum()),
        "tasks": group.tasks,
        "seeds": group.fewest_seeds,
        "rule": measure.rule,
        "calibrated": measure.calibrate,
        "task_names": ", ".join(sorted(set(group.rows["task"]))),
    }


def _lowest(measure: Measure) -> float:
    """No score is below this, and none is above 100."""
    return -100 if measure.metric == "skill" else 0


def summarise(
    scores: pd.DataFrame, rule: str = "mean", *, calibrate: bool = False, metric: str = "auto", per_seed: bool = False
) -> pd.DataFrame:
    """Score each task, and average over seeds and then over the tasks of each kind.

    Args:
        scores: What `Experiment.run` returned.
        rule: `mean` chooses the option with the lowest loss per token, as the authors' code does. `sum` chooses by the
            summed loss, as the paper's formula does.
        calibrate: In classification, first subtract from each class's loss its mean over the run's items. This batch
            calibration (Zhou et al. 2023) removes a leaning to one label, and needs no labels and no scoring.
        metric: `auto` is macro-F1 over the classes in the gold labels for classification, and accuracy for
            multi-choice. `accuracy` is accuracy for both. `skill` is macro-F1 less its mean over all ways of dealing
            the same predictions to the items, so a model that does not read its input scores 0 on average. In
            multi-choice it is accuracy less chance. `auc` is macro one-against-rest ROC AUC for classification, which
            ignores where the model draws the line between classes.
        per_seed: Gives the rows for each `seed` apart, without intervals.

    Returns:
        A row for each task, and one whose `task` is `"average"` for each `kind`. `score` is in points, and `low` and
        `high` bound its 95% interval. `logprob`, `logprob_low` and `logprob_high` are the same for the log-probability
        of the right answer among the options. `chance` and `majority` are the scores of guessing and of always giving
        the commonest answer. `collapsed` counts those of the row's `runs` that gave one label to every item.
        `task_names` lists the tasks that the row covers, and each of them has at least `seeds` seeds.

    Example:
        >>> scores = icl.Experiment(tasks="six", methods="channel").run()
        >>> summary = icl.summarise(scores).query("task == 'average' and kind == 'multi-choice'")
        >>> summary["variant"].tolist()
        ['none', 'gold', 'random']
    """
    measure, rows = Measure(rule=rule, calibrate=calibrate, metric=metric), []
    for names, group in groups(runs(predict(scores, measure), metric), per_seed):
        score = group.estimate(group.rows["score"], group.rows["step"]).within(_lowest(measure), 100)
        logprob = group.estimate(group.rows["logprob"]).within(-np.inf, 0)
        means = {name: group.mean(name) for name in ("chance", "majority", "k_kept", "items")}
        rows.append(names | _columns("score", score, logprob) | means | _basis(group, measure))
    return pd.DataFrame(rows)


def contrast(by_run: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """The table of differences, from what `weighted` gives."""
    rows = []
    for names, group in groups(by_run):
        most = (100 - _lowest(measure)) * group.rows["weight"].max()
        difference = group.estimate(group.rows["score"], group.rows["step"]).within(-most, most)
        logprob = group.estimate(group.rows["logprob"])
        rows.append(names | _columns("difference", difference, logprob) | _basis(group, measure))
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
        between: A column and two of its values, such as `("model", big, small)` or
            `("selection", "nearest", "sampled")`. The result is then the difference in the first, less the difference
            in the second, paired by seed.
        calibrate: As for `summarise`.
        metric: As for `summarise`.

    Returns:
        Rows as `summarise` gives. `difference` is in points and `logprob` in nats, and each has a 95% interval.
        `collapsed` and `runs` count the runs of all sides. `comparison` says what was subtracted from what.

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
    by_run = weighted(paired(predict(scores, measure), sides, metric), weights)
    return contrast(by_run, measure).assign(comparison=comparison)


def _checked(between: Any, on: str) -> tuple[str, Any, Any]:
    if not isinstance(between, tuple | list) or len(between) != 3 or between[0] == on or between[1] == between[2]:
        raise IclError(f"between needs a column other than {on} and two of its values, as in ('model', big, small).")
    return between[0], name_of(between[1]), name_of(between[2])


def slope(scores: pd.DataFrame, rule: str = "mean", *, calibrate: bool = False, metric: str = "auto") -> pd.DataFrame:
    """Fit a line to the score against the share of correct labels, within each task and seed.

    Args:
        scores: Scores of two or more of the variants `gold` and `correct-0` to `correct-100`. Others are ignored.
            Each task of each setting is fitted to the shares that it has, on the seeds that have them all.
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
    percent = {name: share for name in items["variant"].unique() if (share := percent_correct(name)) is not None}
    items = items[items["variant"].isin(percent)]
    # The tasks and settings that have the same variants are fitted together.
    alike: dict[tuple[str, ...], list[int]] = {}
    for at in rows_by(items, [name for name in [*COMPARABLE, "task"] if name != "variant"]):
        alike.setdefault(tuple(sorted(items["variant"].iloc[at].unique())), []).extend(at)
    fitted = []
    for variants, rows in alike.items():
        x = np.array([percent[name] for name in variants]) / 100
        if x.min() < x.max():
            weights = (x - x.mean()) / np.sum((x - x.mean()) ** 2)  # least squares
            sides = [{"variant": name} for name in variants]
            fitted.append(weighted(paired(items.iloc[rows], sides, metric), weights.tolist()))
    if not fitted:
        raise IclError("A slope needs two shares of correct labels. Run variants such as gold and correct-0.")
    return contrast(pd.concat(fitted), measure).assign(comparison="all labels right − all wrong, fitted")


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
    sides = [{"variant": name} for name in (name_of(variant), "gold", "none")]
    return shares(paired(predict(scores, measure), sides, metric), measure)


def shares(by_run: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """The table of shares, from what `paired` gives for a variant, `gold` and `none`."""

    def share(group: Group, column: str, steps: Any = 0) -> Estimate:
        varied, gold, none = (group.rows[f"{column}_{i}"] for i in range(3))
        return group.share(varied - none, gold - none, steps)

    rows = []
    for names, group in groups(by_run):
        of_score = share(group, "score", np.hypot(group.rows["step_1"], group.rows["step_2"]))
        rows.append(names | _columns("share", of_score, share(group, "logprob")) | _basis(group, measure))
    return pd.DataFrame(rows)
