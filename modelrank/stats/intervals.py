"""95% intervals for observations that come in clusters, such as the markets about one event.

Each of many seeded draws gives every cluster one random weight and works the figure out again:
a Bayesian bootstrap. Two imaginary clusters, one good and one bad, join each draw at half weight,
because a short record has often not yet met the rare result that dominates its average.

`clusters` holds a label for each observation; without it, each stands alone. With fewer than two
clusters there is no interval.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from modelrank.stats.scores import Floats, Ints

DRAWS = 2000
# Clusters whose codes agree modulo this share a weight, which bounds the work on a long record.
SLOTS = 1024
TAIL = 0.025
_SEED = 1


class Interval(NamedTuple):
    low: float
    high: float


class Estimate(NamedTuple):
    """A figure, and what it came to in each draw."""

    value: float
    draws: Floats

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.draws * factor)

    def interval(self) -> Interval:
        low, high = np.quantile(self.draws, (TAIL, 1 - TAIL))
        return Interval(min(float(low), self.value), max(float(high), self.value))


def mean_interval(
    values: ArrayLike,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    extremes: tuple[float, float] | None = None,
) -> Interval | None:
    """`extremes` are the least and the most that a value can be, where that is known."""
    values = np.asarray(values, float)
    weights = np.ones(len(values)) if weights is None else np.asarray(weights, float)
    return ratio_interval(values * weights, weights, clusters, extremes)


def sum_interval(values: ArrayLike, clusters: ArrayLike | None = None) -> Interval | None:
    values = np.asarray(values, float)
    codes = _codes(clusters, len(values))
    return resample_sum(values, codes).interval() if codes.any() else None


def ratio_interval(
    numerators: ArrayLike,
    denominators: ArrayLike,
    clusters: ArrayLike | None = None,
    extremes: tuple[float, float] | None = None,
) -> Interval | None:
    """For Σ numerators ÷ Σ denominators. No denominator may be negative."""
    above, below = np.asarray(numerators, float), np.asarray(denominators, float)
    codes = _codes(clusters, len(above))
    if not codes.any() or not below.any():
        return None
    return resample_ratio(above, below, codes, extremes).interval()


def difference_interval(
    first: ArrayLike,
    second: ArrayLike,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Interval | None:
    """For the mean of `first − second`, where both were measured on the same cases."""
    return mean_interval(np.asarray(first, float) - np.asarray(second, float), clusters, weights)


def rate_interval(successes: ArrayLike, clusters: ArrayLike | None = None) -> Interval | None:
    """For the share of true values. Without clusters this is the Jeffreys interval."""
    return mean_interval(successes, clusters, extremes=(0.0, 1.0))


def resample_ratio(
    numerators: Floats,
    denominators: Floats,
    codes: Ints,
    extremes: tuple[float, float] | None = None,
    stream: int = 0,
) -> Estimate:
    """A cluster's code fixes its weights, so figures that share clusters can be compared by draw.

    Give each such figure its own `stream`, or their imaginary clusters cancel out.
    """
    slots = codes % SLOTS
    used = np.flatnonzero(np.bincount(slots))
    sums = np.array([np.bincount(slots, x)[used] for x in (numerators, denominators)])
    value, size = float(sums[0].sum() / sums[1].sum()), sums[1].mean()
    if extremes is None:
        reach = np.abs(sums[0] - value * sums[1]).max() / size
        extremes = value - reach, value + reach
    imaginary = np.array([extremes, (1.0, 1.0)]) * size
    above, below = sums @ _weights()[used] + imaginary @ _half_weights(stream)
    return Estimate(value, above / below)


def resample_sum(
    values: Floats, codes: Ints, extremes: tuple[float, float] | None = None, stream: int = 0
) -> Estimate:
    """`extremes` are the sums of the two imaginary clusters."""
    distinct, index = np.unique(codes, return_inverse=True)
    mean = resample_ratio(
        np.bincount(index, values), np.ones(len(distinct)), distinct, extremes, stream
    )
    return Estimate(float(values.sum()), mean.draws * len(distinct))


def _codes(clusters: ArrayLike | None, count: int) -> Ints:
    if clusters is None:
        return np.arange(count)
    return np.unique(np.asarray(clusters), return_inverse=True)[1]


@cache
def _weights() -> Floats:
    return np.random.default_rng(_SEED).standard_exponential((SLOTS, DRAWS))


@lru_cache(maxsize=256)
def _half_weights(stream: int) -> Floats:
    return np.random.default_rng((_SEED, stream, 1)).standard_gamma(0.5, (2, DRAWS))
