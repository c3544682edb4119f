"""Estimates how long it will take to have a verdict or a pick, and what that will cost.

A *verdict* names the best forecaster once that is proved. The *pick* is the entrant that the
leaderboard recommends so far. Both rest on *panels*, in which all entrants answer the same markets.
Related markets form a *group*, which counts as one piece of evidence.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, islice
from math import ceil, exp, inf, isfinite, sqrt

import numpy as np
from sqlmodel import Session

from modelrank.agents.context import Fleet
from modelrank.leaderboard.answers import Answers, load_panels
from modelrank.leaderboard.board import span_of
from modelrank.leaderboard.facts import DAY, micros
from modelrank.leaderboard.forecasters import paired_lead
from modelrank.leaderboard.verdicts import LONGEST_WAIT_DAYS
from modelrank.leaderboard.versus import paper_value
from modelrank.operations.supply import Supply
from modelrank.router import availability
from modelrank.stats import planning
from modelrank.stats.choice import SHARED_GROUPS


@dataclass(frozen=True)
class Outlook:
    """When the best forecaster is likely to be known, judged by the pair of models that will take
    longest to tell apart. Days count from the first answer on which the present leaderboard
    compares models.
    """

    verdict_day: int | None
    """The day by which a model `edge` ahead in skill has an 80% chance of being named the best."""
    days_so_far: int
    value_edge: float | None
    """The gap in simulated winnings per dollar spent that could be detected by `verdict_day`."""
    noise_is_measured: bool
    """True if the slowest pair's own variance is used, rather than that of frontier models. That
    needs 100 scored groups of related markets that both answered.
    """


@dataclass(frozen=True)
class _Entrant:
    rate: float
    cost: float
    rows: Answers


def outlook(
    fleet: Fleet,
    records: Mapping[str, Answers],
    supply: Supply,
    rates: Mapping[str, float],
    costs: Mapping[str, float],
    edge: float,
) -> Outlook:
    """Estimates when a model that leads by `edge` in skill will be named the best forecaster.

    For each model, `rates` has the markets a day that it answers for comparison with the others,
    and `costs` its dollars for one such market.
    """
    settings = fleet.settings
    now = micros(fleet.clock.now())
    so_far = max([0, *((now - int(rows.time.min())) // DAY for rows in records.values() if rows)])
    pool = [_Entrant(rates[name], costs[name], records[name]) for name in rates]
    pairs = list(combinations(pool, 2))
    if not pairs or min(rates.values()) <= 0:
        return Outlook(None, so_far, None, noise_is_measured=False)

    show_price = settings.wakeup.show_price
    days = []
    for a, b in pairs:
        recorded = _recorded_skill(a, b, now)
        day = planning.verdict_day(
            edge,
            recorded or planning.skill_variance(a.rate, b.rate, show_price=show_price),
            entrants=len(pool),
            delay=supply.delay,
            groups_a_day=supply.groups_a_day * min(a.rate, b.rate) / supply.matched_a_day,
            min_groups=settings.leaderboard.min_groups,
        )
        days.append((day, bool(recorded)))
    day, is_measured = max(days)
    in_value = max(
        _recorded_value(a, b, now)
        or planning.value_variance(a.rate, a.cost, b.rate, b.cost, show_price=show_price)
        for a, b in pairs
    )
    # The wait is proportional to 1 / edge², so the wait for an edge of 1 tells which edge
    # would show by `day`.
    for_one = planning.verdict_day(1, in_value, entrants=len(pool), delay=0, groups_a_day=inf)
    value_edge = sqrt(for_one / (day - supply.delay)) if isfinite(for_one + day) else None
    return Outlook(ceil(day) if isfinite(day) else None, so_far, value_edge, is_measured)


def panel_records(session: Session, fleet: Fleet) -> dict[str, Answers]:
    """Returns, by name, each competing model's answers on which the present leaderboard compares it
    with the others.
    """
    ids = {row.name: row.id for row in availability.pool_rows(session, fleet.settings)}
    span = span_of(session, fleet.clock.now())
    rows = load_panels(session, fleet.settings.pool).answers_in(span, list(ids.values()))
    return {x.name: rows.where(rows.model == ids.get(x.name)) for x in fleet.settings.pool}


def _recorded_skill(a: _Entrant, b: _Entrant, now: int) -> float | None:
    """Returns the measured variance of the pair's gap in skill, or None if too little is scored.
    The number of shared answers is converted to days at the planned answers a day, so that a change
    of budget changes the estimate at once.
    """
    first, second = (x.rows.where(x.rows.counts(now)) for x in (a, b))
    days = int(first.shared_with(second).sum()) / min(a.rate, b.rate)
    return planning.recorded_variance(paired_lead(first, second), days)


def _recorded_value(a: _Entrant, b: _Entrant, now: int) -> float | None:
    if not a.rows or not b.rows:
        return None
    since = max(a.rows.time.min(), b.rows.time.min())
    days = min(int((x.rows.counts(now) & (x.rows.time >= since)).sum()) / x.rate for x in (a, b))
    return planning.recorded_variance(paper_value(a.rows, b.rows, now), days)


@dataclass(frozen=True)
class Workload:
    """One day's estimated work, and `usd`, what the fleet spends on it in all.

    `rates` has the markets that each model answers on panels, where all entrants are asked the same
    markets. `seated` has those of them that cost extra, because the model was not already answering
    for the strategy.
    """

    rates: Mapping[str, float]
    usd: float
    wakeups: float
    seated: Mapping[str, float]
    panel_usd: float
    share_reached: float | None


@dataclass(frozen=True)
class Milestone:
    """The days and dollars still needed to reach a goal. Both are 0 if it has been reached."""

    days: int
    usd: float


@dataclass(frozen=True)
class PickOutlook:
    """When the leaderboard will first recommend an entrant, and when that pick will be reliable.
    Each is None if it is too far off.
    """

    first: Milestone | None
    """When two models share enough scored groups of related markets to be compared."""
    reliable: Milestone | None
    """When all models are compared, and the pick is expected to be within 0.002 of the best Brier
    score.
    """


def pick_outlook(
    days: Iterable[Workload],
    records: Mapping[str, Answers],
    supply: Supply,
    now: int,
    *,
    show_price: bool,
) -> PickOutlook:
    """Estimates when the leaderboard can recommend an entrant. It steps through `days`, which begin
    with today, until enough answers would be scored. `records` has each model's answers so far.

    An answer waits until its market closes. Each day, a fixed share of the waiting answers is
    scored.
    """
    if len(records) < 2 or not supply.matched_a_day:
        return PickOutlook(None, None)
    groups_a_market = supply.groups_a_day / supply.matched_a_day
    markets = planning.markets_for_a_reliable_pick(len(records), show_price=show_price)
    enough = max(markets * groups_a_market, SHARED_GROUPS)
    scored_a_day = 1 - exp(-1 / supply.delay) if supply.delay else 1.0
    scored = np.array([_groups(rows.where(rows.counts(now))) for rows in records.values()], float)
    waiting = np.array([_groups(rows.where(rows.due > now)) for rows in records.values()], float)
    first, usd = None, 0.0
    for number, day in enumerate(islice(days, LONGEST_WAIT_DAYS)):
        # One random draw decides which models answer a market, so a model answers every market that
        # a less frequent one does. The best-covered pair thus shares the second-highest count.
        if first is None and np.sort(scored)[-2] >= SHARED_GROUPS:
            first = Milestone(number, usd)
        if scored.min() >= enough:
            return PickOutlook(first, Milestone(number, usd))
        scored += waiting * scored_a_day
        waiting *= 1 - scored_a_day
        waiting += [day.rates[name] * groups_a_market for name in records]
        usd += day.usd
    return PickOutlook(first, None)


def _groups(rows: Answers) -> int:
    return len(np.unique(rows.group))
