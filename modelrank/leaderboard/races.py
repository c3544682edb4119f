"""Finds the comparison that a verdict depends on, and estimates when it will be settled.

A *race* is the comparison between the *front* model, which is listed first, and one rival.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import ceil, inf, isfinite

import numpy as np

from modelrank.leaderboard.facts import DAY, Flags
from modelrank.stats import planning
from modelrank.stats.margins import Lead
from modelrank.stats.ranks import Ranking
from modelrank.stats.scores import Ints

# The wait for a verdict is estimated only from this many days of results on. Fewer do not cover
# every weekday, and so say little about how fast results arrive.
LEAST_DAYS_FOR_A_WAIT = 7


@dataclass(frozen=True)
class Race:
    """The lead of the model that is listed first over one rival.

    If the model is proven to beat all others, the rival is the nearest one. Otherwise it is the one
    that will take longest to tell apart from it.

    `days` estimates the wait for a verdict, should the true gap be `edge`. Without an `edge`, it is
    the wait until enough groups of related markets are scored. `days` is None where no end is in
    sight. Both are None for a proven leader, and where the results give no ground for an estimate.
    """

    model: str
    rival: str
    difference: float | None
    margin: float | None
    groups: int
    edge: float | None = None
    days: int | None = None
    # True if the model has several rivals, and is clearly ahead of all but `rival`.
    clear_of_others: bool = False
    not_compared: list[str] = field(default_factory=list)  # entrants with too few results

    def without_wait(self) -> "Race":
        return replace(self, edge=None, days=None)


@dataclass(frozen=True)
class Pace:
    """How fast an entrant's results arrive. All times are in days.

    `delay` is the mean wait until a result is scored, and `elapsed` is the time since the first.
    `counted_days` is `elapsed` times the share of results that are scored.
    """

    rows_a_day: float = 0.0
    groups_a_day: float = 0.0
    delay: float = 0.0
    elapsed: float = 0.0
    counted_days: float = 0.0


def pace_of(time: Ints, due: Ints, group: Ints, counts: Flags, now: int) -> Pace:
    """Returns how fast an entrant's rows arrived.

    `due` is when each row was scored, or is expected to be, and `counts` flags those that are.
    """
    if not len(time):
        return Pace()
    elapsed = max((now - int(time.min())) / DAY, 1.0)
    return Pace(
        rows_a_day=len(time) / elapsed,
        groups_a_day=np.count_nonzero(np.bincount(group)) / elapsed,
        delay=float(np.maximum(due - time, 0).mean()) / DAY,
        elapsed=elapsed,
        counted_days=elapsed * float(counts.mean()),
    )


def race_of(
    ranking: Ranking[str],
    front: str,
    paces: Mapping[str, Pace],
    min_groups: int,
    usual_variance: Callable[[float, float], float] | None = None,
) -> Race | None:
    """Returns the `front` model's lead over the rival that decides the verdict, if it has one.

    `paces` has every entrant, also those too new for the `ranking`. While there are few results,
    the wait for a verdict supposes a typical gap in skill, and the variance that `usual_variance`
    gives for two entrants' rows a day.
    """
    rivals = ranking.rivals(front)
    if not rivals:
        return None
    newcomers = sorted(paces.keys() - set(ranking.entrants))
    if ranking.leader:
        nearest = min(rivals, key=lambda rival: ranking.leads[front, rival].difference)
        return replace(_race(front, nearest, ranking.leads[front, nearest]), not_compared=newcomers)
    unbeaten = [rival for rival in rivals if (front, rival) not in ranking.ahead]
    races = []
    for rival in unbeaten:
        lead = ranking.leads.get((front, rival))
        pace = min(paces[front], paces[rival], key=lambda pace: pace.rows_a_day)
        edge, days = _wait(lead, pace, len(ranking.entrants), min_groups, usual_variance)
        races.append((days, _race(front, rival, lead, edge, days)))
    # Among rivals with the same wait, the one that it leads by least is chosen.
    _, slowest = max(races, key=lambda found: (found[0], -(found[1].difference or 0.0)))
    clear_of_others = len(unbeaten) == 1 < len(rivals)
    return replace(slowest, clear_of_others=clear_of_others, not_compared=newcomers)


def _race(
    front: str, rival: str, lead: Lead | None, edge: float | None = None, days: float = inf
) -> Race:
    return Race(
        model=front,
        rival=rival,
        difference=lead.difference if lead else None,
        margin=lead.margin() if lead else None,
        groups=lead.groups if lead else 0,
        edge=edge,
        days=max(ceil(days), 1) if isfinite(days) else None,
    )


def _wait(
    lead: Lead | None,
    pace: Pace,
    entrants: int,
    min_groups: int,
    usual_variance: Callable[[float, float], float] | None,
) -> tuple[float | None, float]:
    """Estimates how long it will take to prove that one entrant is ahead of another.

    Returns the true gap between their scores that it assumed, and the days from now. These are None
    and infinity if there is too little to go by.
    """
    if pace.elapsed < LEAST_DAYS_FOR_A_WAIT:
        return None, inf
    edge = None
    variance = 0.0
    delay = pace.delay
    own_from = max(min_groups, planning.OWN_VARIANCE_FROM if usual_variance else 0)
    if lead and lead.groups >= own_from:
        edge = max(lead.difference, 0.0) if lead.variance else 0.0
        variance = lead.variance * pace.counted_days
        delay = pace.elapsed - pace.counted_days
    elif usual_variance:
        edge = planning.TYPICAL_EDGE
        variance = usual_variance(pace.rows_a_day, pace.rows_a_day)
    day = planning.verdict_day(
        inf if edge is None else edge,
        variance,
        entrants=entrants,
        delay=delay,
        groups_a_day=pace.groups_a_day,
        min_groups=min_groups,
    )
    return edge, day - pace.elapsed
