"""Do the labels matter on one user's file? Intervals that also cover the draw of its rows, and a verdict."""

from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from icl.analysis.intervals import MIN_SEEDS, Estimate
from icl.analysis.metrics import runs
from icl.analysis.predictions import predict

MATTER, DO_NOT_MATTER = "the labels matter", "the labels do not matter"
CANNOT, INCONCLUSIVE = "this model cannot do the task", "inconclusive"
GROUPS = 20  # of rows, for the jackknife
VARIANTS = ["none", "gold", "random"]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Spread:
    """An average over seeds, with the two parts of its variance."""

    value: float
    seeds: int
    from_seeds: float  # shrinks with more seeds
    from_rows: float  # shrinks only with more rows: another file would have had other texts
    groups: int

    @classmethod
    def of(cls, values: Floats, pool_share: float) -> "Spread":
        """`values[s, 0]` is seed s's value, and `values[s, g]` its value without the rows of group g."""
        seeds, groups = len(values), values.shape[1] - 1
        between = values[:, 0].var(ddof=1) if seeds >= MIN_SEEDS else np.nan
        # A jackknife of the average also holds each seed's own noise, which `between` has counted. Take that out.
        together, apart = values[:, 1:].mean(axis=0).var(), values[:, 1:].var(axis=1).mean() / seeds
        rows = (groups - 1) * max(0, together - apart) * seeds / max(1, seeds - 1)
        # All seeds draw k of the same N training rows, and so share k / N of the luck of their demonstrations.
        of_demonstrations = max(0, between - (groups - 1) * apart * seeds)
        return cls(float(values[:, 0].mean()), seeds, between / seeds, rows + of_demonstrations * pool_share, groups)

    @property
    def estimate(self) -> Estimate:
        variance = self.from_seeds + self.from_rows
        if not variance > 1e-18:
            return Estimate(self.value, self.value + variance, self.value + variance)
        freedom = variance**2 / (self.from_seeds**2 / (self.seeds - 1) + self.from_rows**2 / max(1, self.groups - 1))
        half = float(stdtrit(freedom, 0.975) * np.sqrt(variance))
        return Estimate(self.value, self.value - half, self.value + half)


@dataclass(frozen=True)
class Answer:
    """For one model and method."""

    model: str
    method: str
    scores: dict[str, Estimate]
    baselines: dict[str, float]
    gain: Estimate  # gold minus none
    gap: Estimate  # gold minus random
    verdict: str
    reason: str


def _without_each_group(items: pd.DataFrame, groups: int) -> Floats:
    """Each seed's score on all its items, and then on all but each group of them."""
    seed = np.unique(items["seed"], return_inverse=True)[1]
    gold, predicted, classify = (
        items["gold"].to_numpy(),
        items["predicted"].to_numpy(),
        items["kind"].iloc[0] != "multi-choice",
    )

    def tally(classes: NDArray[np.int64], weights: object = 1) -> Floats:
        counts = np.zeros((seed.max() + 1, groups + 1, max(gold.max(), predicted.max()) + 1))
        np.add.at(counts, (seed, items["group"].to_numpy() + 1, classes * classify), weights)  # type: ignore[arg-type]
        left: Floats = counts.sum(axis=1, keepdims=True) - counts
        return left

    right, true, said = tally(gold, items["correct"].to_numpy()), tally(gold), tally(predicted)
    f1 = 2 * right / np.maximum(true + said, 1)  # with all options as one class, this is accuracy
    score: Floats = 100 * f1.sum(axis=2) / np.maximum((true > 0).sum(axis=2), 1)
    return score


def _advice(spread: Spread, distance: float, items: int, test_rows: int) -> str:
    """What would narrow an interval to half-width `distance`, if its centre stayed where it is."""
    found = spread.estimate
    if spread.seeds < MIN_SEEDS:
        return f"An interval needs {MIN_SEEDS} seeds."
    if not found.decides:
        return f"Nothing varied, and an interval of no width supports no verdict. Try {2 * items} items or more."
    factor = max(1.2, ((found.high - found.value) / max(distance, 1e-9)) ** 2)
    if factor > 100:
        return "It is so near the margin that even 100 times the seeds and items might not settle it."
    seeds, rows = ceil(spread.seeds * factor), ceil(items * factor)
    advice = f"About {seeds:,} seeds ({seeds - spread.seeds:,} more) over {rows:,} different test items would settle it"
    return (
        f"{advice}: give it more minutes."
        if rows <= test_rows
        else f"{advice}, but there are {test_rows:,}: label more rows."
    )


def _verdict(skill: Spread, gap: Spread, collapsed: bool, margin: float, items: int, test_rows: int) -> tuple[str, str]:
    able, found = skill.estimate, gap.estimate
    if collapsed:
        return CANNOT, "With gold labels, every run gave one answer to all its items."
    if able.decides and able.high < margin and able.low <= 0:
        return CANNOT, f"Even with gold labels it is less than {margin:g} points above the better baseline."
    if not able.low > 0:
        distance = max(able.value, margin - able.value)
        return (
            INCONCLUSIVE,
            f"It is not clear that the model beats the baselines. {_advice(skill, distance, items, test_rows)}",
        )
    if found.decides and found.low > margin:
        return MATTER, f"Random labels cost more than {margin:g} points."
    if found.decides and found.high < margin:
        return DO_NOT_MATTER, f"Random labels cost less than {margin:g} points."
    advice = _advice(gap, abs(found.value - margin), items, test_rows)
    some = "Random labels cost something, but that" if found.sign > 0 else "The cost of random labels"
    return INCONCLUSIVE, f"{some} may be more or less than {margin:g} points. {advice}"


def answers(scores: pd.DataFrame, train_rows: int, test_rows: int, margin: float = 5) -> list[Answer]:
    """`scores` are one task's under none, gold and random, at one k."""
    items = predict(scores)
    row = np.unique(items["item"], return_inverse=True)[1]
    distinct, groups = int(row.max()) + 1, min(GROUPS, int(row.max()) + 1)
    items["group"] = row % groups
    pool_share, result = items["k_kept"].max() / train_rows, []
    for (model, method), own in items.groupby(["model", "method"], sort=False):
        value = {variant: _without_each_group(own[own["variant"] == variant], groups) for variant in VARIANTS}
        gold_runs = runs(own[own["variant"] == "gold"])
        baselines = {name: float(gold_runs[name].mean()) for name in ("chance", "majority")}
        skill, gain, gap = (
            Spread.of(value["gold"] - other, pool_share)
            for other in (max(baselines.values()), value["none"], value["random"])
        )
        each = {variant: Spread.of(value[variant], pool_share).estimate for variant in VARIANTS}
        collapsed = len(gold_runs) >= MIN_SEEDS and bool(gold_runs["collapsed"].all())
        verdict = _verdict(skill, gap, collapsed, margin, distinct, test_rows)
        result.append(Answer(str(model), str(method), each, baselines, gain.estimate, gap.estimate, *verdict))
    return result
