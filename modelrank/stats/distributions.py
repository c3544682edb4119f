"""Builds a smooth probability distribution from a few percentiles of a number.

A percentile's *level* is the chance that the number is at or below it, such as 0.1 for the 10th.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from modelrank.stats.scores import Floats

LARGEST = 1e100
# Equal values are moved apart by this share of the largest absolute value, or of LEAST_SIZE if that
# is larger.
LEAST_STEP = 1e-11
LEAST_SIZE = 1e-6
# A tail's slope, in value per unit of log-odds, is at least this share of the mean slope between
# the first percentile and the last.
NARROWEST_TAIL = 0.1
# The log-odds at which a distribution is tabulated: from one in 500 million, in small steps.
LOG_ODDS = np.linspace(-20, 20, 4001)
LEAST_LEVEL = 1e-6


@dataclass(frozen=True, eq=False)
class Distribution:
    """A cumulative distribution, stored as a table.

    `values` is in rising order. `log_odds[i]` is the log-odds that the number is under `values[i]`.
    """

    log_odds: Floats
    values: Floats

    def cdf(self, value: ArrayLike) -> Floats:
        """Returns the chance that the number is at or below `value`."""
        points = np.asarray(value, dtype=float)
        chance = _level(np.interp(points, self.values, self.log_odds))
        return np.select([points <= self.values[0], points >= self.values[-1]], [0.0, 1.0], chance)


def increasing(
    percentiles: Mapping[float, float],
    lower: float = -inf,
    upper: float = inf,
    start: float | None = None,
) -> dict[float, float]:
    """Returns the percentiles with their values sorted, within the bounds and strictly increasing.

    The keys are levels, such as 0.1 for the 10th percentile. Equal values are moved apart downward,
    so that the chance of "this value or less" stays as it was given. Values equal to `start`, where
    a question's range begins, are moved upward instead, to stay inside the range.

    Raises ValueError if the percentiles cannot be corrected. Its message is written for the model
    or bot that gave them.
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
    """Returns a distribution that follows a monotone cubic through the percentiles.

    The percentiles are first corrected by `increasing`. The tails are exponential, which is heavier
    than a normal distribution's, so a surprise is costly but never ruled out. A tail is compressed
    as it nears a bound, which leaves the percentiles where they were given.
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
    """Shrinks each distance so that it stays below `room`. A small one barely changes."""
    return distance if room == inf else distance * (room / (room + np.abs(distance)))


def _log_odds(level: Floats) -> Floats:
    return np.asarray(np.log(level / (1 - level)))


def _level(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds)))
