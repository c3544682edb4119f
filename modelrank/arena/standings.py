"""From each model's score on each event to a ranking, and to how sure it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from modelrank.arena.scoring import is_correct
from modelrank.stats.intervals import Estimate, estimate_mean
from modelrank.stats.ranks import signs

Scores = Mapping[str, Mapping[str, float]]
"""By model, then by event."""


@dataclass(frozen=True)
class Standing:
    """`missed` counts the scored events that it had no part in.

    `shared_score` is its average over the events that every scored model had a part in.
    """

    model: str
    avg_score: float | None
    correct: int
    resolved: int
    interval: tuple[float, float] | None
    missed: int
    shared_score: float | None


@dataclass(frozen=True)
class Pair:
    """How far `model` is ahead of `other`, on the `events` that both had a part in."""

    model: str
    other: str
    events: int
    lead: float
    interval: tuple[float, float] | None
    is_clear: bool


def shared_events(scores: Scores) -> set[str]:
    scored = [set(own) for own in scores.values() if own]
    return set.intersection(*scored) if scored else set()


def standings(scores: Scores) -> list[Standing]:
    """Best first; models without a score last."""
    shared, events = shared_events(scores), {event for own in scores.values() for event in own}
    rows = [
        Standing(
            model=model,
            avg_score=fmean(own.values()) if own else None,
            correct=sum(map(is_correct, own.values())),
            resolved=len(own),
            interval=_within(estimate_mean(sorted(own.values()), extremes=(0, 100)), 0, 100),
            missed=len(events) - len(own),
            shared_score=fmean(own[event] for event in shared) if own and shared else None,
        )
        for model, own in scores.items()
    ]
    return sorted(rows, key=lambda r: (r.avg_score is None, -(r.avg_score or 0), r.model))


def pairs(scores: Scores, order: list[str]) -> list[Pair]:
    """Each pair with an event in common once, the earlier of `order` first."""
    gaps = {}
    for model, other in combinations(order, 2):
        if both := sorted(scores[model].keys() & scores[other].keys()):
            gaps[model, other] = [scores[model][event] - scores[other][event] for event in both]
    leads = [estimate_mean(gap) for gap in gaps.values()]
    return [
        Pair(*names, len(gap), fmean(gap), _within(lead, -100, 100), is_clear=sign != 0)
        for (names, gap), lead, sign in zip(gaps.items(), leads, signs(leads), strict=True)
    ]


def _within(estimate: Estimate | None, least: float, most: float) -> tuple[float, float] | None:
    if estimate is None:
        return None
    low, high = estimate.interval()
    return max(low, least), min(high, most)
