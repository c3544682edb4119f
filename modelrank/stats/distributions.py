"""A few percentiles of a number, made into a smooth distribution."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from modelrank.stats.scores import Floats

LARGEST = 1e100
# Equal values are parted by this share of the largest value's size, or of LEAST_SIZE.
LEAST_STEP = 1e-11
LEAST_SIZE = 1e-6
# A tail is at least this share as wide as the distribution is on average.
NARROWEST_TAIL = 0.1
# The log-odds at which a distribution is tabulated: from one in 500 million, in small steps.
LOG_ODDS = np.linspace(-20, 20, 4001)
LEAST_LEVEL = 1e-6


@dataclass(frozen=True, eq=False)
class Distribution:
    """The rising `values` that the number stays under with each of the `log_odds`."""

    log_odds: Floats
    values: Floats

    def cdf(self, value: ArrayLike) -> Floats:
        """The chance of this value or a lower one."""
        points = np.asarray(value, dtype=float)
        chance = _level(np.interp(points, self.values, self.log_odds))
        return np.select([points <= self.values[0], points >= self.values[-1]], [0.0, 1.0], chance)


def increasing(
    percentiles: Mapping[float, float],
    lower: float = -inf,
    upper: float = inf,
    start: float | None = None,
) -> dict[float, float]:
    """Values by level, such as 0.1: put in order, brought within the bounds, and parted if equal.

    Equal values are parted downward, so that the chance of "this value or less" stays as it was
    given. At `start`, where a question's range begins, they are parted upward to stay inside it.
    Raises ValueError, with words for whoever answered, if they cannot be mended.
    """
    levels = sorted(percentiles)
    if len(levels) < 2 or not LEAST_LEVEL <= levels[0] <= levels[-1] <= 1 - LEAST_LEVEL:
        raise ValueError("give at least two percentiles, between the 0th and the 100th")
    if not all(abs(value) <= LARGEST for value in percentiles.values()):
        raise ValueError("each percentile must be a finite number")
    if not lower < upper:
        raise ValueError("the lower bound must be under the upper one")
    values = sorted(min(max(value, lower), upper) for value in percentiles.values())
    size = max(abs(values[0]), abs(values[-1]), LEAST_SIZE)
    step = min(size * LEAST_STEP, (upper - lower) / (len(values) + 1))
    values = sorted(x + step * values[:i].count(x) * (x == start) for i, x in enumerate(values))
    above = upper
    for i, value in reversed(list(enumerate(values))):
        above = values[i] = value if value < above else above - step
    below = lower
    for i, value in enumerate(values):
        below = values[i] = value if value > below else below + step
    return dict(zip(levels, values, strict=True))


def from_percentiles(
    percentiles: Mapping[float, float],
    lower: float = -inf,
    upper: float = inf,
    start: float | None = None,
) -> Distribution:
    """A monotone cubic through the `increasing` percentiles, with exponential tails.

    Those are heavier than a normal's, so a surprise is costly but never ruled out. A tail
    flattens out as it nears a bound, which leaves the percentiles where they were given.
    """
    from scipy.interpolate import PchipInterpolator

    mended = increasing(percentiles, lower, upper, start)
    knots = _log_odds(np.array(list(mended)))
    given = np.array(list(mended.values()))
    least_slope = NARROWEST_TAIL * (given[-1] - given[0]) / (knots[-1] - knots[0])
    slopes = np.maximum(np.diff(given) / np.diff(knots), least_slope)
    first = given[0] - slopes[0] * (knots[0] - LOG_ODDS[0])
    last = given[-1] + slopes[-1] * (LOG_ODDS[-1] - knots[-1])
    curve = PchipInterpolator(np.r_[LOG_ODDS[0], knots, LOG_ODDS[-1]], np.r_[first, given, last])
    log_odds = np.union1d(LOG_ODDS, knots)
    values = curve(log_odds)
    low = log_odds < knots[0]
    values[low] = given[0] - _within(given[0] - values[low], given[0] - lower)
    high = log_odds > knots[-1]
    values[high] = given[-1] + _within(values[high] - given[-1], upper - given[-1])
    return Distribution(log_odds, np.maximum.accumulate(values).clip(lower, upper))


def _within(distance: Floats, room: float) -> Floats:
    """Much the same while it is small, and never as large as `room`."""
    return distance if room == inf else distance * (room / (room + np.abs(distance)))


def _log_odds(level: Floats) -> Floats:
    return np.asarray(np.log(level / (1 - level)))


def _level(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds)))
