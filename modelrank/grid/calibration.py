"""Whether confidence means what it says, over settled long and short calls."""

from dataclasses import dataclass

import numpy as np

from modelrank.grid.calls import groups
from modelrank.grid.rates import Evidence, Rate
from modelrank.grid.settlement import Scored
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
    """Brier = reliability − resolution + uncertainty + remainder."""

    reliability: float
    resolution: float
    uncertainty: float
    remainder: float


@dataclass(frozen=True)
class Calibration:
    """`gap` and `discrimination` are in points. Calls below 50 count only in the latter."""

    name: str
    buckets: list[Bucket]
    below_50: Rate
    gap: Rate
    discrimination: Rate
    brier: Rate
    parts: BrierParts | None


def calibrate(name: str, scored: Scored) -> Calibration:
    trades = scored[scored.traded]
    bucketed, timid = trades[trades.confidence >= EDGES[0]], trades[trades.confidence < EDGES[0]]
    place = np.digitize(bucketed.confidence, EDGES[1:-1])
    gap, brier = gap_and_brier(bucketed)
    return Calibration(
        name,
        [_bucket(index, bucketed[place == index]) for index in range(len(EDGES) - 1)],
        Evidence(timid).mean(timid.hit),
        gap,
        discrimination(trades),
        brier,
        _parts(bucketed, place) if len(bucketed) else None,
    )


def gap_and_brier(bucketed: Scored) -> tuple[Rate, Rate]:
    if not len(bucketed):
        return Rate(), Rate()
    evidence, stated = Evidence(bucketed), bucketed.confidence / 100
    error, usual = bucketed.hit - stated, float(stated.mean())
    return evidence.mean(error, (-usual, 1 - usual)).times(100), evidence.mean(error**2)


def discrimination(trades: Scored) -> Rate:
    top, bottom = np.zeros(len(trades)), np.zeros(len(trades))
    for _, rows in groups(trades.model):
        confidence = trades.confidence[rows]
        top[rows], bottom[rows] = _lowest_third(-confidence), _lowest_third(confidence)
    hits = trades.hit.astype(float)
    return Evidence(trades).difference((hits, top), (hits, bottom)).times(100)


def _lowest_third(values: Floats) -> Floats:
    """How much of each call is in it. Calls tied at its edge share what room is left."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    room = len(values) // 3 - (np.cumsum(counts) - counts)
    return np.asarray(np.clip(room / counts, 0, 1)[place])


def _bucket(index: int, calls: Scored) -> Bucket:
    confidence = float(calls.confidence.mean()) if len(calls) else None
    return Bucket(EDGES[index], EDGES[index + 1], confidence, Evidence(calls).mean(calls.hit))


def _parts(calls: Scored, place: Ints) -> BrierParts:
    stated, hit = calls.confidence / 100, calls.hit.astype(float)
    said, came = (np.bincount(place, x)[place] / np.bincount(place)[place] for x in (stated, hit))
    reliability = float(np.mean((said - came) ** 2))
    resolution = float(np.mean((came - hit.mean()) ** 2))
    uncertainty = float(hit.mean() * (1 - hit.mean()))
    remainder = float(np.mean((stated - hit) ** 2)) - (reliability - resolution + uncertainty)
    return BrierParts(reliability, resolution, uncertainty, remainder)
