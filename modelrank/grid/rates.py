"""Computes means and their 95% intervals for price forecasts, or *calls*, that overlap in time.

Overlapping calls are not independent, so they are put into *blocks*, and each block counts as one
piece of evidence. The calls with one horizon that were asked at one hour share a block, whatever
their model, chart or coin. If a horizon is longer than the time between its questions, a block
spans three times the horizon. Different horizons are assumed to err together, so their intervals
add and do not partly cancel.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

from modelrank.grid.calls import GridCalls, groups
from modelrank.grid.settlement import ScoredCalls
from modelrank.stats.intervals import estimate_ratio, interval_of
from modelrank.stats.margins import Lead, Tally, lead, tally
from modelrank.stats.scores import Floats, Ints

HORIZONS_PER_BLOCK = 3


@dataclass(frozen=True)
class Rate:
    """A figure over `n` forecasts, with its 95% interval.

    Forecasts that overlap in time are not independent, so they count as only `blocks` pieces of
    evidence.
    """

    value: float | None = None
    n: int = 0
    interval: tuple[float, float] | None = None
    blocks: int = 0

    def times(self, factor: float) -> "Rate":
        if self.value is None:
            return self
        interval = self.interval and (self.interval[0] * factor, self.interval[1] * factor)
        return Rate(self.value * factor, self.n, interval, self.blocks)


class TimeBlocks:
    """Groups forecasts into independent blocks of time, to compute figures with intervals."""

    def __init__(self, calls: GridCalls) -> None:
        self.n = len(calls)
        self._horizons = [
            (rows, _blocks(calls.slot[rows], horizon)) for horizon, rows in groups(calls.horizon)
        ]
        self.blocks = max((int(blocks.max()) + 1 for _, blocks in self._horizons), default=0)

    def mean(self, values: ArrayLike, extremes: tuple[float, float] = (0.0, 1.0)) -> Rate:
        """Returns the mean of `values`, which has one value for each call, with its 95% interval.

        `extremes` are the least and the most that a value can be. If all the forecasts of one
        horizon fall in a single block of time, their spread cannot be measured, so their mean is
        taken to lie anywhere between the extremes.
        """
        if not self.n:
            return Rate()
        numbers = np.asarray(values, float)
        value, ends = float(numbers.mean()), np.zeros(2)
        for rows, blocks in self._horizons:
            sums, counts = np.bincount(blocks, numbers[rows]), np.bincount(blocks)
            interval = interval_of(estimate_ratio(sums, counts, extremes=extremes)) or extremes
            ends += np.array(interval) * len(rows) / self.n
        low, high = np.clip(ends, *extremes).tolist()
        return Rate(value, self.n, (min(low, value), max(high, value)), self.blocks)

    def difference(self, first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> Rate:
        """Returns one weighted accuracy less another, with its 95% interval.

        Each accuracy is given as two arrays over all the calls: whether each was right, and its
        weight.
        """
        value, pull = 0.0, np.zeros(self.n)
        for sign, (hits, weights) in ((1, first), (-1, second)):
            if not weights.any():
                return Rate()
            accuracy = float(np.average(hits, weights=weights))
            value += sign * accuracy
            pull += sign * (hits - accuracy) * weights / weights.mean()
        spread = self.mean(value + pull, (-1.0, 1.0))
        return Rate(value, self.n, spread.interval, self.blocks)


def accuracy_leads(trades: ScoredCalls) -> Callable[[int, int], Lead]:
    """Returns a function that gives one model's lead in accuracy over another, by their indexes.

    The standard errors of the different forecast horizons are added, since their errors are assumed
    to be fully correlated.
    """
    block = np.zeros(len(trades), np.int64)
    edges = [0]
    for horizon, rows in groups(trades.horizon):
        block[rows] = edges[-1] + _blocks(trades.slot[rows], horizon)
        edges.append(int(block.max()) + 1)
    by_horizon: dict[int, list[Tally]] = {}
    for model, rows in groups(trades.model):
        whole = tally(trades.hit[rows], group=block[rows])
        assert whole is not None
        met = np.bincount(block[rows]) > 0
        by_horizon[model] = [
            replace(whole, groups=int(met[start:end].sum()), by_group=whole.by_group[start:end])
            for start, end in pairwise(edges)
        ]

    def compare(a: int, b: int) -> Lead:
        parts = list(map(lead, by_horizon[a], by_horizon[b]))
        error = sum(sqrt(part.variance) for part in parts)
        return Lead(parts[0].difference, error**2, max(part.groups for part in parts))

    return compare


def _blocks(slots: Ints, horizon: int) -> Ints:
    """Returns a block number, from 0, for each forecast of one horizon, given when each was asked.

    If the forecasts overlap in time, those close together share a block, as one piece of evidence.
    """
    distinct, place = np.unique(slots, return_inverse=True)
    if (np.diff(distinct) >= horizon).all():
        return place
    stretch = (distinct - distinct[0]) // (HORIZONS_PER_BLOCK * horizon)
    return np.unique(stretch, return_inverse=True)[1][place]
