"""Computes margins of error that stay valid however often a board is read.

An ordinary 95% interval is wrong one time in twenty at each reading, so whoever reads it daily will
see a false lead sooner or later. This margin is wrong for under one record in twenty, over all of
its readings together. leaderboard/method.md states the rule.

A *record* is an entrant's results so far. A *group* is a set of related markets, which count as one
piece of evidence. `tally` sums up one record, and `lead` compares two tallies.
"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np
from numpy.typing import ArrayLike

from modelrank.stats.scores import Floats, Ints

ALPHA = 0.05
MIN_GROUPS = 30
# This tunes the margin of error to be tightest, in standard errors, once some hundreds of groups of
# related markets are scored.
PRIOR_GROUPS = 30
# A standard error this small, relative to the figures compared, is only the rounding error of a
# tie.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Tally:
    """One entrant's figure, with the terms from which its variance is computed.

    `by_group` holds what each group of related markets adds to the figure's error, as observed.
    `by_market` holds what each market adds as its price predicts it: one standard deviation, with a
    sign.
    """

    value: float
    groups: int
    by_group: Floats
    by_market: Floats


@dataclass(frozen=True)
class Lead:
    """The difference between two entrants' figures, or between one figure and zero.

    `groups` counts the scored groups of related markets, for the entrant that has fewer.
    """

    difference: float
    variance: float
    groups: int

    def margin(self, alpha: float = ALPHA) -> float:
        return boundary(self.groups, alpha) * sqrt(self.variance)

    def sign(self, alpha: float = ALPHA, min_groups: int = MIN_GROUPS) -> int:
        """Returns 1 if the difference is clearly above zero, -1 if clearly below, and else 0."""
        if self.groups < min_groups or not self.variance:
            return 0
        if abs(self.difference) <= self.margin(alpha):
            return 0
        return 1 if self.difference > 0 else -1

    def reversed(self) -> "Lead":
        return Lead(-self.difference, self.variance, self.groups)


def boundary(groups: int, alpha: float = ALPHA) -> float:
    """Returns the margin of error, in standard errors, for this many groups of related markets."""
    return sqrt((1 + PRIOR_GROUPS / groups) * log((1 + groups / PRIOR_GROUPS) / alpha**2))


def tally(
    score: ArrayLike,
    size: ArrayLike = 1.0,
    group: Ints | None = None,
    market: Ints | None = None,
    swing: ArrayLike = 0.0,
    price: ArrayLike = 0.5,
) -> Tally | None:
    """Returns the tally of the figure Σ score ÷ Σ size.

    Returns None if the sizes do not add up to more than zero, or if one is unknown (NaN).

    `group` and `market` give each row's group and market as numbers from 0, which must be the same
    for all entrants that are to be compared. Without groups, each row stands alone. A row with a
    market also has its `price` and a `swing`, which is its score if YES less its score if NO.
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
    """Returns the lead of `a` over `b`, or over zero if there is no `b`."""
    b = b or Tally(0.0, a.groups, np.zeros(0), np.zeros(0))
    seen = _squared_gap(a.by_group, b.by_group)
    # A short record may not have met an upset yet, so the variance is at least what the prices
    # imply.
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
