"""Measures whether a model's stated confidence matches how often its price forecasts are right.

Only *calls* (forecasts) of long or short whose result is known count. A *bucket* holds the calls in
one band of confidence, such as 60 to 70. *Points* are percentage points.
"""

from dataclasses import dataclass

import numpy as np

from modelrank.grid.calls import groups
from modelrank.grid.rates import Rate, TimeBlocks
from modelrank.grid.settlement import ScoredCalls
from modelrank.stats.scores import Floats, Ints

EDGES = (50, 60, 70, 80, 90, 100)


@dataclass(frozen=True)
class Bucket:
    low: int
    high: int
    confidence: float | None
    accuracy: Rate


@dataclass(frozen=True)
class BrierParts:
    """The parts of a Brier score: reliability − resolution + uncertainty + remainder."""

    reliability: float
    resolution: float
    uncertainty: float
    remainder: float


@dataclass(frozen=True)
class GridCalibration:
    """The calibration figures of one model, one coin or all the models together.

    `gap` is accuracy less mean confidence. `discrimination` is the accuracy of the most confident
    third of forecasts less that of the least confident third. Both are in percentage points.
    Forecasts with a confidence below 50 count only in `discrimination` and `below_50`.
    """

    name: str
    buckets: list[Bucket]
    below_50: Rate
    gap: Rate
    discrimination: Rate
    brier: Rate
    parts: BrierParts | None


def calibrate(name: str, scored: ScoredCalls) -> GridCalibration:
    trades = scored[scored.traded]
    bucketed, timid = trades[trades.confidence >= EDGES[0]], trades[trades.confidence < EDGES[0]]
    place = np.digitize(bucketed.confidence, EDGES[1:-1])
    gap, brier = gap_and_brier(bucketed)
    return GridCalibration(
        name,
        [_bucket(index, bucketed[place == index]) for index in range(len(EDGES) - 1)],
        TimeBlocks(timid).mean(timid.hit),
        gap,
        discrimination(trades),
        brier,
        _parts(bucketed, place) if len(bucketed) else None,
    )


def gap_and_brier(bucketed: ScoredCalls) -> tuple[Rate, Rate]:
    """Returns the forecasts' accuracy less their mean confidence, and their Brier score.

    The first is in percentage points.
    """
    if not len(bucketed):
        return Rate(), Rate()
    evidence, stated = TimeBlocks(bucketed), bucketed.confidence / 100
    error, usual = bucketed.hit - stated, float(stated.mean())
    return evidence.mean(error, (-usual, 1 - usual)).times(100), evidence.mean(error**2)


def discrimination(trades: ScoredCalls) -> Rate:
    """Returns how much more accurate confident calls are than doubtful ones, in percentage points.

    It compares the most confident third of each model's calls with the least confident third.
    """
    top, bottom = np.zeros(len(trades)), np.zeros(len(trades))
    for _, rows in groups(trades.model):
        confidence = trades.confidence[rows]
        top[rows], bottom[rows] = _lowest_third(-confidence), _lowest_third(confidence)
    hits = trades.hit.astype(float)
    return TimeBlocks(trades).difference((hits, top), (hits, bottom)).times(100)


def _lowest_third(values: Floats) -> Floats:
    """Returns a weight for each value: 1 if it is in the lowest third, and 0 if not.

    Values that are tied at the edge of that third share its remaining places equally.
    """
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    room = len(values) // 3 - (np.cumsum(counts) - counts)
    return np.asarray(np.clip(room / counts, 0, 1)[place])


def _bucket(index: int, calls: ScoredCalls) -> Bucket:
    confidence = float(calls.confidence.mean()) if len(calls) else None
    return Bucket(EDGES[index], EDGES[index + 1], confidence, TimeBlocks(calls).mean(calls.hit))


def _parts(calls: ScoredCalls, place: Ints) -> BrierParts:
    stated, hit = calls.confidence / 100, calls.hit.astype(float)
    said, came = (np.bincount(place, x)[place] / np.bincount(place)[place] for x in (stated, hit))
    reliability = float(np.mean((said - came) ** 2))
    resolution = float(np.mean((came - hit.mean()) ** 2))
    uncertainty = float(hit.mean() * (1 - hit.mean()))
    remainder = float(np.mean((stated - hit) ** 2)) - (reliability - resolution + uncertainty)
    return BrierParts(reliability, resolution, uncertainty, remainder)
