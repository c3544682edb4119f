"""Ranks the models by their scores on events, and says how certain the ranking is."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from modelrank.arena.scoring import is_correct
from modelrank.stats.intervals import estimate_mean, estimate_ratio, interval_of
from modelrank.stats.margins import MIN_GROUPS, Lead, lead_between, tally
from modelrank.stats.ranks import Ranking, rank

# An interval narrower than this is only the rounding error of identical results.
LEAST_WIDTH = 1e-6
Scores = Mapping[str, Mapping[str, float]]
"""The scores of the predictions, by the name of the model and then by the id of the event."""


@dataclass(frozen=True)
class ArenaStanding:
    """One model's scores over the events. `missed` counts scored events that it had no part in.

    `shared_score` is its average over the events that every scored model had a part in.
    """

    model: str
    avg_score: float | None
    correct: int
    resolved: int
    interval: tuple[float, float] | None
    missed: int
    shared_score: float | None
    rank_range: tuple[int, int] | None


@dataclass(frozen=True)
class Pair:
    """How far `model` is ahead of `other`, on the `events` that both had a part in."""

    model: str
    other: str
    events: int
    lead: float
    interval: tuple[float, float] | None
    is_clear: bool


def scored_events(scores: Scores) -> set[str]:
    return {event for own in scores.values() for event in own}


def shared_events(scores: Scores) -> set[str]:
    scored = [set(own) for own in scores.values() if own]
    return set.intersection(*scored) if scored else set()


def standings(scores: Scores) -> list[ArenaStanding]:
    """Returns each model's standing, highest mean score first. Models without a score come last."""
    shared = shared_events(scores)
    events = scored_events(scores)
    ranking = _ranking(scores)
    rows = [
        ArenaStanding(
            model=model,
            avg_score=fmean(own.values()) if own else None,
            correct=sum(map(is_correct, own.values())),
            resolved=len(own),
            interval=_score_interval(own),
            missed=len(events) - len(own),
            shared_score=fmean(own[event] for event in shared) if own and shared else None,
            rank_range=ranking.rank_range(model) if own else None,
        )
        for model, own in scores.items()
    ]
    return sorted(rows, key=lambda r: (r.avg_score is None, -(r.avg_score or 0), r.model))


def pairs(scores: Scores, order: list[str]) -> list[Pair]:
    """Compares each two models that share an event, naming the earlier in `order` first."""
    ranking = _ranking(scores)
    found = []
    for model, other in combinations(order, 2):
        if both := _in_common(scores, model, other):
            gaps = [scores[model][event] - scores[other][event] for event in both]
            interval = ratio_interval(gaps, [1] * len(gaps), range(len(gaps)), limit=100)
            is_clear = ranking.are_apart(model, other)
            found.append(Pair(model, other, len(gaps), fmean(gaps), interval, is_clear))
    return found


def _in_common(scores: Scores, model: str, other: str) -> list[str]:
    return sorted(scores[model].keys() & scores[other].keys())


def _ranking(scores: Scores) -> Ranking[str]:
    def compare(model: str, other: str) -> Lead | None:
        both = _in_common(scores, model, other)
        first, second = (tally([scores[name][event] for event in both]) for name in (model, other))
        return lead_between(first, second)

    return rank([model for model, own in scores.items() if own], compare)


def _score_interval(own: Mapping[str, float]) -> tuple[float, float] | None:
    interval = interval_of(estimate_mean(sorted(own.values()), extremes=(0, 100)))
    return interval and (max(interval.low, 0), min(interval.high, 100))


def ratio_interval(
    numerators: ArrayLike, denominators: ArrayLike, events: ArrayLike, limit: float
) -> tuple[float, float] | None:
    """Returns the 95% interval of Σ numerators ÷ Σ denominators, which must lie within ±`limit`.

    `events` labels each observation's event. With fewer than two events the result is None. The
    spread of a few events, or of identical ones, does not show how far the next may differ, so the
    interval then allows for an event at either limit.
    """
    interval = interval_of(estimate_ratio(numerators, denominators, events))
    if interval is None:
        return None
    if len(np.unique(events)) < MIN_GROUPS or interval.high - interval.low < LEAST_WIDTH:
        interval = interval_of(estimate_ratio(numerators, denominators, events, (-limit, limit)))
    return interval and (max(interval.low, -limit), min(interval.high, limit))
