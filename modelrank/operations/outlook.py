"""The day on which panels at given rates are likely to give a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from math import ceil, inf, isfinite, sqrt

from sqlmodel import Session

from modelrank.agents.context import Fleet
from modelrank.leaderboard.answers import Answers, load_panels
from modelrank.leaderboard.board import span_of
from modelrank.leaderboard.facts import DAY, micros
from modelrank.leaderboard.forecasters import paired_lead
from modelrank.leaderboard.versus import paper_value
from modelrank.operations.supply import Supply
from modelrank.router import availability
from modelrank.stats import planning


@dataclass(frozen=True)
class Outlook:
    """When panels are likely to give a verdict, judged by the pair of models that will take
    longest. Days count from the first panel of the board's window.
    """

    verdict_day: int | None
    """By when a model that is `edge` ahead in skill is named four times in five."""
    days_so_far: int
    value_edge: float | None
    """The gap in paper profit a dollar that would show by that day."""
    noise_is_measured: bool
    """The pair shares 100 scored groups, so its own noise is used, not that of frontier models."""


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
    """Estimates when there will be a verdict. For each model, `rates` has its panel markets a day,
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
    """Returns the panel answers that the board holds for each model in the pool, by its name."""
    ids = {row.name: row.id for row in availability.pool_rows(session, fleet.settings)}
    span = span_of(session, fleet.clock.now())
    rows = load_panels(session, fleet.settings.pool).answers_in(span, list(ids.values()))
    return {x.name: rows.where(rows.model == ids.get(x.name)) for x in fleet.settings.pool}


def _recorded_skill(a: _Entrant, b: _Entrant, now: int) -> float | None:
    """Returns the measured variance of the pair's gap in skill, or None if too little is scored.
    Answers are turned into days at the planned rates, so that a new budget shows at once.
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
