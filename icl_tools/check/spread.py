"""Intervals for one user's file, which cover the seeds and also the draw of the file's rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from icl.analysis.intervals import MIN_SEEDS, Estimate

GROUPS = 20  # of rows, for the jackknife
Z = 1.96
UNSEEN = 369  # points. What n items never show may still hold for 3.69 / n of all, since exp(-3.69) is 2.5%.
Floats = NDArray[np.float64]


def without_each_group(items: pd.DataFrame, groups: int) -> Floats:
    """`[s, 0]` is seed s's score on all its items, and `[s, g]` its score without the rows of group g."""
    seed = np.unique(items["seed"], return_inverse=True)[1]
    gold, predicted = items["gold"].to_numpy(), items["predicted"].to_numpy()
    if items["kind"].iloc[0] == "multi-choice":  # with all options as one class, F1 is accuracy
        gold = predicted = np.zeros_like(gold)

    def tally(classes: NDArray[np.int64], weights: NDArray[np.bool_] | int = 1) -> Floats:
        counts = np.zeros((seed.max() + 1, groups + 1, max(gold.max(), predicted.max()) + 1))
        np.add.at(counts, (seed, items["group"].to_numpy() + 1, classes), weights)
        left: Floats = counts.sum(axis=1, keepdims=True) - counts
        return left

    right, true, said = tally(gold, items["correct"].to_numpy()), tally(gold), tally(predicted)
    f1 = 2 * right / np.maximum(true + said, 1)
    score: Floats = 100 * f1.sum(axis=2) / np.maximum((true > 0).sum(axis=2), 1)
    return score


def effective_items(items: pd.DataFrame) -> float:
    """The number of different items. Macro-F1 weighs a rare class's few as much as the rest, so they count for less."""
    distinct = items.drop_duplicates("item")
    if distinct["kind"].iloc[0] == "multi-choice":
        return len(distinct)
    sizes = distinct["gold"].value_counts().to_numpy()
    return float(len(sizes) ** 2 / np.sum(1 / sizes))


@dataclass(frozen=True)
class Spread:
    """An average over seeds, of a score or of a paired difference, with the two parts of its variance."""

    value: float
    seeds: int
    from_seeds: float  # shrinks with more seeds
    from_rows: float  # shrinks only with more rows: another file would have had other texts
    groups: int
    items: float  # see `effective_items`
    is_difference: bool

    @classmethod
    def of(cls, values: Floats, pool_share: float, items: float, is_difference: bool) -> "Spread":
        """`values` are as `without_each_group` gives them."""
        seeds, groups = len(values), values.shape[1] - 1
        between = values[:, 0].var(ddof=1) if seeds >= MIN_SEEDS else np.nan
        # A jackknife of the average also holds each seed's own noise, which `between` has counted. Take that out.
        together = values[:, 1:].mean(axis=0).var()
        apart = values[:, 1:].var(axis=1).mean() / seeds
        of_test_rows = (groups - 1) * max(0, together - apart) * seeds / max(1, seeds - 1)
        # All seeds draw k of the same N training rows, and so share k / N of the luck of their demonstrations.
        of_demonstrations = max(0, between - (groups - 1) * apart * seeds)
        from_rows = of_test_rows + of_demonstrations * pool_share
        return cls(float(values[:, 0].mean()), seeds, between / seeds, from_rows, groups, items, is_difference)

    @property
    def narrowest(self) -> tuple[float, float]:
        """All that so many items can show, even if nothing varied. For a score it is Wilson's interval."""
        if self.is_difference:
            return self.value - UNSEEN / self.items, self.value + UNSEEN / self.items
        share, prior = self.value / 100, Z**2 / self.items
        middle = (share + prior / 2) / (1 + prior)
        half = np.sqrt(prior * share * (1 - share) + prior**2 / 4) / (1 + prior)
        return 100 * (middle - half), 100 * (middle + half)

    @property
    def estimate(self) -> Estimate:
        if self.seeds < MIN_SEEDS:
            return Estimate(self.value)
        variance, half = self.from_seeds + self.from_rows, 0.0
        if variance > 1e-12:
            parts = self.from_seeds**2 / (self.seeds - 1) + self.from_rows**2 / max(1, self.groups - 1)
            half = float(stdtrit(variance**2 / parts, 0.975) * np.sqrt(variance))  # Welch and Satterthwaite
        low, high = self.narrowest
        found = Estimate(self.value, min(low, self.value - half), max(high, self.value + half))
        return found.within(-100 if self.is_difference else 0, 100)
