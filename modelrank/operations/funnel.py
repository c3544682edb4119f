"""Why a strategy trades or does not: its markets from seen to filled, and where each dropped."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select
from sqlmodel import Session, col, func

from modelrank.agents.queue import tradeable
from modelrank.agents.sizing import Rule
from modelrank.config.settings import Settings
from modelrank.ledger import meta
from modelrank.ledger.tables import Assignment, Forecast, Market, Wakeup

SPAN = timedelta(days=7)
MAX_WAKEUPS = 40
_NO_FORECAST = {
    "hold": "the model held",
    "failed": "the wakeup failed",
    "waiting": "waiting for budget",
    "started": "being reviewed",
}


@dataclass(frozen=True)
class Drop:
    """`markets` did not reach `stage`."""

    stage: str
    reason: str
    markets: int


@dataclass(frozen=True)
class Funnel:
    """Counts of markets: those open now, and those that the strategy forecast of late."""

    strategy: str
    seen: int
    matched: int
    forecast: int
    edge: int
    filled: int
    drops: list[Drop]


def read_funnel(session: Session, settings: Settings, now: datetime, strategy: str) -> Funnel:
    return read_funnels(session, settings, now, [strategy])[0]


def read_funnels(
    session: Session, settings: Settings, now: datetime, strategies: Iterable[str]
) -> list[Funnel]:
    replayed = meta.replay_time(session)
    # A replay ends long after its last wakeup, so there the count alone bounds the span.
    since, now = (None, replayed) if replayed else (now - SPAN, now)
    is_open = col(Market.status) == "open"
    listed = session.scalar(select(func.count()).where(is_open)) or 0
    offered = select(col(Market.id), tradeable(now, settings)).where(is_open)
    offered = offered.join(Assignment, col(Assignment.market) == Market.id)
    return [
        _funnel(
            name,
            listed,
            dict(session.execute(offered.where(col(Assignment.strategy) == name)).all()),
            *_recent(session, name, since),
        )
        for name in strategies
    ]


def _recent(
    session: Session, strategy: str, since: datetime | None
) -> tuple[dict[str, str], Sequence[Any]]:
    """How the last wakeup about each market ended, and the forecasts, oldest first."""
    query = select(col(Wakeup.id), col(Wakeup.status), col(Wakeup.markets))
    query = query.where(col(Wakeup.strategy) == strategy)
    if since:
        query = query.where(col(Wakeup.time) >= since)
    wakeups = session.execute(query.order_by(col(Wakeup.time).desc()).limit(MAX_WAKEUPS)).all()
    ended = {market: row.status for row in reversed(wakeups) for market in row.markets}
    forecasts = (
        select(col(Forecast.market), col(Forecast.stake), col(Forecast.rule), col(Market.status))
        .join(Market, col(Market.id) == Forecast.market)
        .where(col(Forecast.wakeup).in_([row.id for row in wakeups]))
        .order_by(col(Forecast.id))
    )
    return ended, session.execute(forecasts).all()


def _funnel(
    strategy: str,
    listed: int,
    assigned: dict[str, bool],
    ended: dict[str, str],
    forecasts: Sequence[Any],
) -> Funnel:
    latest = {row.market: row for row in forecasts}
    filled = {row.market for row in forecasts if row.stake}
    seen = listed + sum(row.status != "open" for row in latest.values())
    matched = len(assigned.keys() | latest.keys())
    drops = Counter({("matched", "outside the mandate"): seen - matched})
    for market in assigned.keys() - latest.keys():
        idle = "waiting its turn" if assigned[market] else "closed, or its price is too old"
        drops["forecast", _NO_FORECAST.get(ended.get(market, ""), idle)] += 1
    for market in latest.keys() - filled:
        rule = latest[market].rule
        drops["edge" if rule == Rule.SMALL_EDGE else "filled", rule] += 1
    edge = len(latest) - drops["edge", Rule.SMALL_EDGE.value]
    stages = ("matched", "forecast", "edge", "filled")
    found = [Drop(stage, reason, count) for (stage, reason), count in drops.items() if count]
    found.sort(key=lambda drop: (stages.index(drop.stage), -drop.markets, drop.reason))
    return Funnel(strategy, seen, matched, len(latest), edge, len(filled), found)
