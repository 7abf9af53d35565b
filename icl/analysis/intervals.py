"""95% t intervals over seeds, for one task or for an average over tasks.

Each function takes values as a table with a row for each task and a column for each seed.

A few seeds can agree by luck, and those whose runs all give one answer agree exactly. So the standard deviation over
seeds is never taken to be less than a `step`: what one item is worth, on each side of a comparison.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Table = NDArray[np.float64]
MIN_SEEDS = 3


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan

    @property
    def decides(self) -> bool:
        """A missing interval supports no verdict. Nor does one of no width, which means that nothing varied."""
        return self.high - self.low > 1e-9

    @property
    def sign(self) -> int:
        """+1 or -1 if the whole interval is on that side of zero, else 0."""
        return int(self.low > 0) - int(self.high < 0) if self.decides else 0

    def within(self, least: float, most: float) -> "Estimate":
        """With the interval cut to the values that are possible."""
        return Estimate(self.value, *np.clip([self.low, self.high], least, most).tolist())

    def among(self, tests: int, seeds: int) -> "Estimate":
        """One task's interval, widened so that all of `tests` such intervals hold together 95% of the time."""
        factor = stdtrit(seeds - 1, 1 - 0.025 / tests) / stdtrit(seeds - 1, 0.975)
        half = float(factor * max(self.high - self.value, self.value - self.low))  # one end may have been cut
        return Estimate(self.value, self.value - half, self.value + half)


def _mean(values: Table) -> float:
    return float(np.nanmean(values, axis=1).mean())


def _variance(values: Table, independent: bool) -> tuple[float, float]:
    """The variance of the average, and its degrees of freedom."""
    if not independent:  # tasks share their random draws, so a seed's average over tasks is the one replicate
        values = values.mean(axis=0, keepdims=True)
    seeds = np.isfinite(values).sum(axis=1)
    if seeds.min() < MIN_SEEDS:
        return np.nan, np.nan
    parts = np.nanvar(values, axis=1, ddof=1) / seeds / len(values) ** 2
    if parts.sum() < 1e-18:  # nothing varied, but for rounding
        return 0.0, float(seeds.min() - 1)
    return float(parts.sum()), float(parts.sum() ** 2 / np.sum(parts**2 / (seeds - 1)))  # Welch and Satterthwaite


def _least_variance(steps: Table) -> float:
    """The variance of the average if just one of its tasks varied, by a step."""
    seeds = np.isfinite(steps).sum(axis=1)
    return float(np.mean(np.nanmean(steps**2, axis=1) / seeds)) / len(steps) ** 2


def estimate(values: Table, steps: Table, independent: bool = True) -> Estimate:
    """The mean over seeds, then over tasks."""
    mean, (variance, freedom) = _mean(values), _variance(values, independent)
    half = float(stdtrit(freedom, 0.975) * np.sqrt(np.maximum(variance, _least_variance(steps))))
    return Estimate(mean, mean - half, mean + half)


def share(kept: Table, gain: Table, steps: Table, independent: bool = True) -> Estimate:
    """100 * mean(kept) / mean(gain), with Fieller's interval. It is missing unless the gain is clearly above zero.

    Both are differences from one baseline. The interval holds each r for which that of kept - r * gain holds zero.
    """
    if estimate(gain, steps, independent).sign <= 0:
        return Estimate(np.nan)
    (var_kept, _), (var_gain, freedom) = _variance(kept, independent), _variance(gain, independent)
    covariance = (_variance(kept + gain, independent)[0] - var_kept - var_gain) / 2
    x, y, t2 = _mean(kept), _mean(gain), stdtrit(freedom, 0.975) ** 2

    def bounds(var_x: float, var_y: float, cov: float) -> list[float]:
        a, b, c = y * y - t2 * var_y, x * y - t2 * cov, x * x - t2 * var_x
        root = np.sqrt(max(b * b - a * c, 0))
        return [float((b - root) / a), float((b + root) / a)]

    least = _least_variance(steps)  # half of it is the baseline's, which the two differences share
    ends = bounds(var_kept, var_gain, covariance) + bounds(least, least, least / 2)
    return Estimate(100 * x / y, 100 * min(ends), 100 * max(ends))
