"""Intervals for one user's file, which cover the seeds and also the draw of the file's rows.

A power analysis then says how many seeds and rows would settle a question that an interval leaves open.
"""

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from icl.analysis.intervals import MIN_SEEDS, Estimate

GROUPS = 20  # of rows, for the jackknife
Z = 1.96
UNSEEN = 369  # points. What n items never show may still hold for 3.69 / n of all, since exp(-3.69) is 2.5%.
# An interval that just reaches the line would clear it only half the time. So aim for a standard error that goes this
# many times into the distance: 1.96 for the interval, 0.84 to clear it four times in five, and some for t.
STANDARD_ERRORS = 2.9
ROWS_SHARE = 0.6  # of the variance that may remain. The rest is the seeds', which are cheaper than labels.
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
class Measurement:
    """An average over seeds, of a score or of a paired difference, with its two variance components."""

    value: float
    seeds: int
    seed_variance: float  # shrinks with more seeds
    row_variance: float  # shrinks only with more rows: another file would have had other texts
    groups: int
    items: float  # see `effective_items`
    is_difference: bool

    @classmethod
    def of(cls, values: Floats, pool_share: float, items: float, is_difference: bool) -> "Measurement":
        """`values` are as `without_each_group` gives them."""
        seeds, groups = len(values), values.shape[1] - 1
        between = values[:, 0].var(ddof=1) if seeds >= MIN_SEEDS else np.nan
        # A jackknife of the average also holds each seed's own noise, which `between` has counted. Take that out.
        together = values[:, 1:].mean(axis=0).var()
        apart = values[:, 1:].var(axis=1).mean() / seeds
        of_test_rows = (groups - 1) * max(0, together - apart) * seeds / max(1, seeds - 1)
        # All seeds draw k of the same N training rows, and so share k / N of the luck of their demonstrations.
        of_demonstrations = max(0, between - (groups - 1) * apart * seeds)
        row_variance = of_test_rows + of_demonstrations * pool_share
        return cls(float(values[:, 0].mean()), seeds, between / seeds, row_variance, groups, items, is_difference)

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
        variance, half = self.seed_variance + self.row_variance, 0.0
        if variance > 1e-12:
            parts = self.seed_variance**2 / (self.seeds - 1) + self.row_variance**2 / max(1, self.groups - 1)
            half = float(stdtrit(variance**2 / parts, 0.975) * np.sqrt(variance))  # Welch and Satterthwaite
        low, high = self.narrowest
        found = Estimate(self.value, min(low, self.value - half), max(high, self.value + half))
        return found.within(-100 if self.is_difference else 0, 100)


class Design(NamedTuple):
    """The rows that a run had to draw on, and how many it used."""

    train_rows: int
    test_rows: int
    is_split: bool  # one file gives both, so that only a part of each new row goes to testing
    seen: int  # different test items that were scored
    per_seed: float


class SampleSize(NamedTuple):
    seeds: int
    test_rows: int
    more_rows: int  # to label


def _rounded_up(number: float) -> int:
    """To two figures."""
    step: int = 10 ** max(0, floor(log10(max(number, 1))) - 1)
    return step * ceil(number / step)


def required_sample_size(measured: Measurement, distance: float, design: Design) -> SampleSize:
    """What would keep the interval clear of a line `distance` away, if the true value is the one measured."""
    target = (max(distance, 0.01) / STANDARD_ERRORS) ** 2
    if measured.is_difference:
        effective = 1.5 * UNSEEN / max(distance, 0.01)
    else:
        effective = max(measured.value * (100 - measured.value), 100) / target
    seen = effective * design.seen / measured.items  # so that the narrowest interval is narrow enough

    growth = max(1, measured.row_variance / (ROWS_SHARE * target), 1.15 * seen / design.test_rows)
    row_variance = measured.row_variance / growth
    # In a larger file the seeds share fewer of their items, so what the rows no longer add, each seed does.
    of_one_seed = measured.seed_variance * measured.seeds + measured.row_variance - row_variance
    seeds = max(measured.seeds + 2, of_one_seed / (target - row_variance), 2 * seen / design.per_seed)

    rows = design.train_rows + design.test_rows if design.is_split else design.test_rows
    return SampleSize(_rounded_up(seeds), ceil(growth * design.test_rows), _rounded_up((growth - 1) * rows))
