"""A margin that holds however often it is read. leaderboard/method.md states the rule.

An ordinary 95% interval is wrong one time in twenty at each reading, so whoever reads it daily
will see a false lead sooner or later. This margin is wrong in under one record in twenty, over
all of its readings together.
"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np
from numpy.typing import ArrayLike

from modelrank.stats.scores import Floats, Ints

ALPHA = 0.05
MIN_GROUPS = 30
# Sets the length of record at which the margin is tightest: some hundreds of groups.
PRIOR_GROUPS = 30
# A lead this small beside the figures themselves is what rounding leaves of a tie.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Tally:
    """One entrant's figure, and how far each group and each market could have moved it."""

    value: float
    groups: int
    by_group: Floats
    by_market: Floats


@dataclass(frozen=True)
class Lead:
    """One figure less another, or one figure alone. `groups` is that of the shorter record."""

    difference: float
    variance: float
    groups: int

    def margin(self, alpha: float = ALPHA) -> float:
        return boundary(self.groups, alpha) * sqrt(self.variance)

    def sign(self, alpha: float = ALPHA, min_groups: int = MIN_GROUPS) -> int:
        """1 where it is clearly above zero, -1 where clearly below, and otherwise 0."""
        if self.groups < min_groups or not self.variance:
            return 0
        if abs(self.difference) <= self.margin(alpha):
            return 0
        return 1 if self.difference > 0 else -1

    def reversed(self) -> "Lead":
        return Lead(-self.difference, self.variance, self.groups)


def boundary(groups: int, alpha: float = ALPHA) -> float:
    """The margin, in standard errors."""
    return sqrt((1 + PRIOR_GROUPS / groups) * log((1 + groups / PRIOR_GROUPS) / alpha**2))


def tally(
    score: ArrayLike,
    size: ArrayLike = 1.0,
    group: Ints | None = None,
    market: Ints | None = None,
    swing: ArrayLike = 0.0,
    price: ArrayLike = 0.5,
) -> Tally | None:
    """For Σ score ÷ Σ size. None if the sizes add up to nothing, or one is unknown.

    `group` and `market` number each row's from 0, alike for all entrants that are to be compared.
    Without groups, each row stands alone. A row with a market also has its `price`, and a `swing`:
    its score if YES less its score if NO.
    """
    score = np.asarray(score, float)
    size = np.broadcast_to(np.asarray(size, float), score.shape)
    total = float(size.sum())
    if not total > 0:
        return None
    group = np.arange(len(score)) if group is None else group
    value = float(score.sum()) / total
    at_risk = swing * np.sqrt(np.multiply(price, np.subtract(1, price)))
    return Tally(
        value=value,
        groups=int(np.count_nonzero(np.bincount(group))),
        by_group=np.bincount(group, score - value * size) / total,
        by_market=np.zeros(0) if market is None else np.bincount(market, at_risk) / total,
    )


def lead(a: Tally, b: Tally | None = None) -> Lead:
    b = b or Tally(0.0, a.groups, np.zeros(0), np.zeros(0))
    seen = _squared_gap(a.by_group, b.by_group)
    # What the prices expect stands in for upsets that a short record has not yet met.
    expected = _squared_gap(a.by_market, b.by_market)
    variance = max(seen, expected)
    if sqrt(variance) <= ROUNDING * max(abs(a.value), abs(b.value)):
        variance = 0.0
    return Lead(a.value - b.value, variance, min(a.groups, b.groups))


def lead_between(a: Tally | None, b: Tally | None) -> Lead | None:
    return lead(a, b) if a and b else None


def _squared_gap(a: Floats, b: Floats) -> float:
    gap = np.zeros(max(len(a), len(b)))
    gap[: len(a)] = a
    gap[: len(b)] -= b
    return float(np.square(gap).sum())
