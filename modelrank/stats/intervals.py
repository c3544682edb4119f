"""95% intervals for observations that come in clusters, such as the markets about one event.

Each of many seeded draws gives every cluster one random weight and works the figure out again:
a Bayesian bootstrap. Two imaginary clusters, one good and one bad, join each draw at half weight,
because a short record has often not yet met the rare result that dominates its average.

`clusters` holds a label for each observation; without it, each stands alone. With fewer than two
clusters there is no interval.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from modelrank.stats.scores import Floats, Ints

DRAWS = 2000
# Each cluster has an integer code. Clusters whose codes are equal modulo this number share a random
# weight, which bounds the work on a long record.
SLOTS = 512
TAIL = 0.025
_SEED = 1
Extremes = tuple[float, float] | None
"""The least and the most that a value can be, where that is known."""


class Interval(NamedTuple):
    low: float
    high: float


class Estimate(NamedTuple):
    """A figure, together with the value that it took in each bootstrap draw."""

    value: float
    draws: Floats

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.draws * factor)

    def interval(self) -> Interval:
        """Returns the middle 95% of the draws, widened if needed to include the figure itself."""
        beyond = round(TAIL * DRAWS)
        low, high = np.sort(self.draws)[[beyond - 1, -beyond]]
        return Interval(min(float(low), self.value), max(float(high), self.value))


def interval_of(estimate: Estimate | None) -> Interval | None:
    return estimate.interval() if estimate else None


def estimate_mean(
    values: ArrayLike,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    extremes: Extremes = None,
) -> Estimate | None:
    values = np.asarray(values, float)
    weights = np.ones(len(values)) if weights is None else np.asarray(weights, float)
    return estimate_ratio(values * weights, weights, clusters, extremes)


def estimate_sum(values: ArrayLike) -> Estimate | None:
    values = np.asarray(values, float)
    codes = np.arange(len(values))
    return resample_sums([values], codes)[0] if codes.any() else None


def estimate_ratio(
    numerators: ArrayLike,
    denominators: ArrayLike,
    clusters: ArrayLike | None = None,
    extremes: Extremes = None,
) -> Estimate | None:
    """Estimates Σ numerators ÷ Σ denominators. No denominator may be negative.

    Returns None if there are fewer than two clusters, or if every denominator is zero.
    """
    above, below = np.asarray(numerators, float), np.asarray(denominators, float)
    codes = _codes(clusters, len(above))
    if not codes.any() or not below.any():
        return None
    return resample_ratios([above], below, codes, extremes)[0]


def resample_ratios(
    numerators: Sequence[Floats],
    denominators: Floats,
    codes: Ints,
    extremes: Extremes = None,
    stream: int = 0,
    reach: ArrayLike = (),
) -> list[Estimate]:
    """Returns a bootstrap estimate of Σ numerator ÷ Σ denominators for each array of `numerators`.

    `codes` gives each observation's cluster as an integer, which fixes its random weights. Two
    imaginary clusters, one good and one bad, join every draw, to stand for rare results that have
    not been seen yet. `stream` seeds their weights.

    `reach` holds a pair for each ratio: its value if every outcome had gone against it, and its
    value if every outcome had gone in its favour. Without `reach` or `extremes`, a run of long
    shots that all went one way looks like a certainty.
    """
    slots = codes % SLOTS
    used = int(np.count_nonzero(np.bincount(slots)))
    *above, below = (np.bincount(slots, x, SLOTS) for x in (*numerators, denominators))
    values = np.sum(above, axis=1, keepdims=True) / below.sum()
    residuals = np.array(above) - values * below
    size = below.sum() / _distinct(codes)
    if extremes:
        imaginary, stretch = (np.array(extremes) - values) * size, 1.0
    else:
        # Without known extremes the spread comes from the sample alone. A small sample understates
        # it, so the errors are stretched.
        imaginary = np.abs(residuals).max(axis=1, keepdims=True) * (-1, 1)
        stretch = (used + 1) / max(used - 1, 1)
        if np.size(reach):
            far = (np.asarray(reach) - values) * size
            imaginary = np.maximum(np.abs(imaginary), np.abs(far)) * (-1, 1)
    # Single precision is twice as fast, and far finer than the noise of the draws.
    sums = np.vstack([residuals, below], dtype=np.float32) @ _weights()
    halves = _half_weights(stream)
    errors = (sums[:-1] + imaginary @ halves) / (sums[-1] + size * halves.sum(axis=0))
    return list(map(Estimate, values[:, 0].tolist(), values + stretch * errors))


def resample_sums(
    columns: Sequence[Floats], codes: Ints, stream: int = 0, reach: ArrayLike = ()
) -> list[Estimate]:
    """Returns a bootstrap estimate of each column's sum.

    A sum is resampled as the number of clusters times the mean per cluster. The other arguments are
    those of `resample_ratios`.
    """
    distinct, index = np.unique(codes, return_inverse=True)
    sums = [np.bincount(index, column).astype(float) for column in columns]
    of_mean = np.asarray(reach) / len(distinct)
    means = resample_ratios(sums, np.ones(len(distinct)), distinct, None, stream, of_mean)
    return [
        Estimate(float(column.sum()), mean.draws * len(distinct))
        for column, mean in zip(columns, means, strict=True)
    ]


def _distinct(codes: Ints) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(codes))))


def _codes(clusters: ArrayLike | None, count: int) -> Ints:
    if clusters is None:
        return np.arange(count)
    return np.unique(np.asarray(clusters), return_inverse=True)[1]


@cache
def _weights() -> NDArray[np.float32]:
    return np.random.default_rng(_SEED).standard_exponential((SLOTS, DRAWS)).astype(np.float32)


@lru_cache(maxsize=256)
def _half_weights(stream: int) -> Floats:
    return np.random.default_rng((_SEED, stream, 1)).standard_gamma(0.5, (2, DRAWS))
