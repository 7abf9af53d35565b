"""95% t intervals over seeds, for one task or for an average over tasks.

Each function takes values as a table with a row for each task and a column for each seed.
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
    if not parts.any():
        return 0.0, 1.0
    return float(parts.sum()), float(parts.sum() ** 2 / np.sum(parts**2 / (seeds - 1)))  # Welch and Satterthwaite


def estimate(values: Table, independent: bool = True) -> Estimate:
    """The mean over seeds, then over tasks."""
    mean, (variance, freedom) = _mean(values), _variance(values, independent)
    half = float(stdtrit(freedom, 0.975) * np.sqrt(variance))
    return Estimate(mean, mean - half, mean + half)


def ratio(top: Table, bottom: Table, independent: bool = True) -> Estimate | None:
    """mean(top) / mean(bottom) with Fieller's interval, or None unless the bottom is clearly above zero.

    The interval holds each r for which the interval of top - r * bottom holds zero.
    """
    if estimate(bottom, independent).sign <= 0:
        return None
    (var_top, _), (var_bottom, freedom) = _variance(top, independent), _variance(bottom, independent)
    covariance = (_variance(top + bottom, independent)[0] - var_top - var_bottom) / 2
    x, y, t2 = _mean(top), _mean(bottom), stdtrit(freedom, 0.975) ** 2
    a, b, c = y * y - t2 * var_bottom, x * y - t2 * covariance, x * x - t2 * var_top
    root = np.sqrt(max(b * b - a * c, 0))
    return Estimate(x / y, float((b - root) / a), float((b + root) / a))
