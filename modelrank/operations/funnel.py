"""Explains why a strategy trades or does not, by counting its markets at each stage up to a bet.

The reason why a market went no further comes from the code that matches, queues, refuses or sizes.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select
from sqlmodel import Session, col, func, or_

from modelrank.agents import queue, streaks
from modelrank.agents.opening import why_asleep
from modelrank.agents.sizing import Rule
from modelrank.config.settings import Settings
from modelrank.display.formats import count, minute
from modelrank.fleet.live import timetable
from modelrank.ledger import health, meta
from modelrank.ledger.tables import Assignment, Forecast, Market, Model, Strategy, Wakeup
from modelrank.ledger.tables.timetable import Turn
from modelrank.ledger.tables.wakeups import NearMiss
from modelrank.operations.waits import empty_budget, waiting_wakeups
from modelrank.router import availability

SPAN = timedelta(days=7)
RIVALS_NAMED = 5
STAGES = ("matched", "forecast", "edge", "filled")
_OPEN = col(Market.status) == "open"


@dataclass(frozen=True)
class Drop:
    """A number of markets that did not reach `stage`, all for the same reason."""

    stage: str
    reason: str
    markets: int


@dataclass(frozen=True)
class Funnel:
    """How many markets reached each stage on the way to a strategy's bet. `seen` counts those open
    now and those that it forecast lately. `edge` counts those whose forecast was not too near the
    price, and `filled` those that it bet on.

    `obstacle` says what keeps the strategy from taking a turn, and `trouble` how its turns fail.
    `outlook` tells both in sentences, with the time of its next turn.
    """

    strategy: str
    seen: int
    matched: int
    forecast: int
    edge: int
    filled: int
    drops: list[Drop]
    obstacle: str | None
    trouble: str | None
    next_turn: datetime | None
    outlook: str


def read_funnel(session: Session, settings: Settings, now: datetime, strategy: str) -> Funnel:
    return read_funnels(session, settings, now, [strategy])[0]


def read_funnels(
    session: Session, settings: Settings, now: datetime, names: Sequence[str]
) -> list[Funnel]:
    if not names:
        return []
    strategies = [session.get_one(Strategy, name) for name in names]
    replayed = meta.replay_time(session)
    obstacles = {} if replayed else _obstacles(session, settings, now, strategies)
    return [
        _funnel(session, settings, replayed or now, x, obstacles.get(x.id), bool(replayed))
        for x in strategies
    ]


def _obstacles(
    session: Session, settings: Settings, now: datetime, strategies: Sequence[Strategy]
) -> dict[str, str | None]:
    """Returns, for each strategy, the first thing that would stop its next turn, or None."""
    is_running = bool(health.live_workers(session, now))
    is_unattended = timetable.is_kept(session) and not is_running
    pool = availability.pool_rows(session, settings)
    if is_running and not settings.pool:
        # A running worker refuses settings that list no model. It keeps the models it had, which
        # the ledger still marks.
        pool = list(session.scalars(select(Model).where(col(Model.in_pool))))
    has_model = bool(availability.rollable(session, pool, settings, now))
    held = waiting_wakeups(session, settings, now)
    empty = empty_budget(session, settings, now)

    def obstacle(strategy: Strategy) -> str | None:
        if asleep := why_asleep(session, strategy):
            return asleep
        if is_unattended:
            return "no worker is running"
        if strategy.algorithmic:
            return None
        if not has_model:
            return "no model is usable"
        wait = held.get(strategy.id, empty)
        return f"{wait.reason} until {minute(wait.until)} UTC" if wait else None

    return {strategy.id: obstacle(strategy) for strategy in strategies}


def _funnel(
    session: Session,
    settings: Settings,
    now: datetime,
    strategy: Strategy,
    obstacle: str | None,
    is_replay: bool,
) -> Funnel:
    queued = queue.places(session, strategy.id, now, settings)
    # A replay ends long after its last forecast, so all its forecasts count, however old.
    latest = _forecasts(session, strategy.id, None if is_replay else now - SPAN)
    matched = {candidate.id for candidate in queued} | latest.keys()
    unmatched = _unmatched(session, strategy, matched)
    drops = Counter({("matched", reason): number for reason, number in unmatched.items()})
    tried = _last_tries(session, strategy.id)
    for candidate in queued:
        if candidate.id not in latest:
            reason = obstacle if obstacle and candidate.due else candidate.place.value
            if candidate.place != queue.Place.HALTED:
                reason = tried.get(candidate.id, reason)
            drops["forecast", reason] += 1
    unfilled = [row.rule for row in latest.values() if not row.stake]
    drops.update(("edge" if rule == Rule.SMALL_EDGE else "filled", rule) for rule in unfilled)
    found = [Drop(stage, reason, number) for (stage, reason), number in drops.items() if number]
    found.sort(key=lambda drop: (STAGES.index(drop.stage), -drop.markets, drop.reason))
    trouble = streaks.trouble_of(session, strategy.id)
    turn = session.get(Turn, f"wakeup/{strategy.id}")
    next_turn = turn.due_at if turn else None
    due = None if is_replay else sum(candidate.due for candidate in queued)
    return Funnel(
        strategy=strategy.id,
        seen=len(matched) + sum(unmatched.values()),
        matched=len(matched),
        forecast=len(latest),
        edge=len(latest) - unfilled.count(Rule.SMALL_EDGE),
        filled=len(latest) - len(unfilled),
        drops=found,
        obstacle=obstacle,
        trouble=trouble,
        next_turn=next_turn,
        outlook=_outlook(obstacle, trouble, due, next_turn, now),
    )


def _forecasts(session: Session, strategy: str, since: datetime | None) -> dict[str, Any]:
    """Returns the strategy's largest `stake` and last sizing `rule` on each market that it
    forecast. With `since`, a market counts only if it is open or was forecast from then on.
    """
    mine = col(Forecast.strategy) == strategy
    shown = func.max(Forecast.id).label("last"), func.max(Forecast.stake).label("stake")
    query = select(col(Forecast.market), *shown).where(mine).group_by(col(Forecast.market))
    if since:
        is_open = select(col(Market.id)).where(col(Market.id) == Forecast.market, _OPEN).exists()
        query = query.having(or_(func.max(Forecast.time) >= since, is_open))
    each = query.subquery()
    rules = select(each, col(Forecast.rule)).join(Forecast, col(Forecast.id) == each.c.last)
    return {row.market: row for row in session.execute(rules)}


def _unmatched(session: Session, strategy: Strategy, matched: set[str]) -> Counter[str]:
    """Counts the open markets that did not reach the strategy, by the reason why."""
    lost = (col(NearMiss.market) == Market.id) & (col(NearMiss.strategy) == strategy.id)
    query = select(col(Market.id), col(Market.matched_with), col(NearMiss.winner))
    rows = session.execute(query.outerjoin(NearMiss, lost).where(_OPEN))
    others = [row for row in rows if row.id not in matched]
    if not strategy.enabled:
        return Counter({"the strategy is disabled": len(others)})
    rivals = Counter(row.winner for row in others if row.winner)
    named = dict(rivals.most_common(RIVALS_NAMED))
    reasons = Counter({f"went to {name}": number for name, number in named.items()})
    reasons["went to yet other mandates"] = rivals.total() - sum(named.values())
    reasons["not matched yet"] = sum(row.matched_with is None for row in others if not row.winner)
    rest = "outside the mandate"
    if strategy.algorithmic:
        rest = "not wanted by its algorithm"
    elif strategy.generalist:
        rest = "went to a specialist, or another generalist"
    reasons[rest] = len(others) - reasons.total()
    return reasons


def _last_tries(session: Session, strategy: str) -> dict[str, str]:
    """Returns, for each open market that the strategy has tried to review, what became of the last
    try. The words assume that the market has no forecast, so use them only for such markets.
    """
    query = select(col(Assignment.market), col(Assignment.tried_at) == Assignment.reviewed_at)
    query = query.join(Market, col(Market.id) == Assignment.market).where(_OPEN)
    mine = col(Assignment.strategy) == strategy, col(Assignment.tried_at).is_not(None)
    found = {
        market: "reviewed, but given no forecast" if was_answered else "the wakeup failed"
        for market, was_answered in session.execute(query.where(*mine))
    }
    running = col(Wakeup.strategy) == strategy, col(Wakeup.status) == "started"
    markets: list[str] = session.scalar(select(col(Wakeup.markets)).where(*running)) or []
    return found | dict.fromkeys(markets, "being reviewed")


def _outlook(
    obstacle: str | None, trouble: str | None, due: int | None, turn: datetime | None, now: datetime
) -> str:
    said = [f"It cannot wake: {obstacle}."] if obstacle else []
    if trouble:
        said.append(f"{trouble[0].upper()}{trouble[1:]}.")
    if due is not None:
        said.append(f"{count(due, 'market is', 'markets are')} due for review.")
    if turn:
        said.append(f"Its next turn {'was due' if turn < now else 'is'} at {minute(turn)} UTC.")
    return " ".join(said)
