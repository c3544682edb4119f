"""Converts an entrant's answer into the numbers that Metaculus accepts as a forecast."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, log

import numpy as np

from modelrank.forms.quantity import Scale
from modelrank.stats.distributions import from_percentiles
from modelrank.stats.scores import Floats

# Metaculus requires at least this chance for each outcome, and for lying beyond an open bound.
LEAST = 0.001
# Metaculus requires 1% of the probability to be spread evenly over the range, and lets no step hold
# over 40 times an even share. Both limits have a margin here, so that rounding breaks neither.
EVEN_SHARE = 0.0101
MOST_SHARES = 39.9
# A log scale has no place for a value at or past its zero point. Such a value's distance from that
# point is taken to be this fraction of the lower bound's distance.
LEAST_RATIO = 1e-6
FURTHEST = 1e6  # A percentile is held within about this many widths of the question's range.


@dataclass(frozen=True)
class Axis:
    """A numeric question's range, cut into `steps`. A `zero_point` makes it logarithmic."""

    low: float
    high: float
    zero_point: float | None
    open_below: bool
    open_above: bool
    steps: int

    def place(self, value: float) -> float:
        """Returns a value's position along the axis, which is 0 at `low` and 1 at `high`."""
        if self.zero_point is None:
            return (value - self.low) / (self.high - self.low)
        start = self.low - self.zero_point
        ratio = max((value - self.zero_point) / start, LEAST_RATIO)
        return log(ratio) / log((self.high - self.zero_point) / start)

    def scale(self, unit: str, *, dated: bool) -> Scale:
        lower = None if self.open_below else self.low
        upper = None if self.open_above else self.high
        return Scale(unit, dated, lower, upper, (self.low, self.high))

    def discrete_values(self) -> str:
        step = (self.high - self.low) / self.steps
        return f"The answer moves in steps of {step:.10g}, as in {self.low + step / 2:.10g}."


def probability_yes(chance: float) -> float:
    return min(max(chance, LEAST), 1 - LEAST)


def per_category(chances: Mapping[str, float]) -> dict[str, float]:
    """Returns the options' chances, scaled to sum to 1 with at least `LEAST` for each.

    What it takes to raise a small chance comes from the other options, in proportion.
    """
    spare = {option: max(chance - LEAST, 0.0) for option, chance in chances.items()}
    if not any(spare.values()):
        spare = dict.fromkeys(spare, 1.0)
    share = (1 - LEAST * len(spare)) / sum(spare.values())
    return {option: round(LEAST + x * share, 9) for option, x in spare.items()}


def continuous_cdf(percentiles: Mapping[float, float], axis: Axis) -> list[float]:
    """Returns the cumulative probability at each step of the axis, within Metaculus's limits.

    The distribution is fitted to positions along the axis, so that its tails suit a log scale too.
    """
    places = {
        level: min(max(axis.place(value), -FURTHEST), FURTHEST)
        for level, value in percentiles.items()
    }
    bounds = -inf if axis.open_below else 0.0, inf if axis.open_above else 1.0
    cdf = from_percentiles(places, *bounds, start=0.0).cdf(np.linspace(0, 1, axis.steps + 1))
    if not axis.open_below:
        cdf[0] = 0.0
    if not axis.open_above:
        cdf[-1] = 1.0
    kept = 1 - EVEN_SHARE - LEAST * (axis.open_below + axis.open_above)
    first = kept * cdf[0] + LEAST * axis.open_below
    masses = _capped(kept * np.diff(cdf) + EVEN_SHARE / axis.steps, MOST_SHARES / axis.steps)
    values = np.round(first + np.r_[0.0, np.cumsum(masses)], 10)
    return [float(value) for value in values]


def _capped(masses: Floats, most: float) -> Floats:
    """Limits each step's probability to `most`, and moves any excess to the nearest with room."""
    capped = np.minimum(masses, most)
    for step in np.flatnonzero(masses > most):
        nearest = np.argsort(np.abs(np.arange(len(masses)) - step), kind="stable")
        room = most - capped[nearest]
        left = masses[step] - most - (np.cumsum(room) - room)
        capped[nearest] += np.clip(left, 0.0, room)
    return capped
