"""Works out the consensus on each open market.

The *consensus* is the market's price, moved part of the way towards the median of the entrants'
latest forecasts. It has no row on a board.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from math import inf
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlmodel import Session, col, func, or_

from modelrank.config.errors import NotFound
from modelrank.leaderboard.facts import micros
from modelrank.leaderboard.views import load_views
from modelrank.ledger.tables import Forecast, Market, Strategy
from modelrank.stats.consensus import MIN_ENTRANTS, consensus

HOUR = 3_600_000_000  # in microseconds


@dataclass(frozen=True)
class MarketConsensus:
    """What the entrants think of one open market.

    `disagreement` is the consensus less the price. Both it and `consensus` are None until three
    entrants have answered. The two ages are those of the newest and the oldest forecast used.
    """

    market: str
    question: str
    subject: str
    closes_at: datetime | None
    price: float
    consensus: float | None
    disagreement: float | None
    median: float
    lowest: float
    highest: float
    spread: float
    entrants: int
    age_hours: float
    oldest_hours: float


COLUMNS = [field.name for field in fields(MarketConsensus)]
_ORDERS: dict[str, Callable[[MarketConsensus], Any]] = {
    "disagreement": lambda x: (-abs(x.disagreement or 0), -abs(x.median - x.price)),
    "spread": lambda x: -x.spread,
    "close": lambda x: x.closes_at.timestamp() if x.closes_at else inf,
    "age": lambda x: x.age_hours,
}


def outlooks(session: Session, now: datetime) -> list[MarketConsensus]:
    """Returns an outlook for each open market with a forecast, furthest from its price first."""
    closes = col(Market.closes_at)
    is_open = col(Market.status) == "open", or_(closes.is_(None), closes > now)
    shown: Any = Market.id, Market.question, _subject(), Market.closes_at, Market.price
    markets = session.execute(select(*shown).where(*is_open)).all()
    views = load_views(session, [market.id for market in markets], *is_open).latest()
    if not len(views.market):
        return []
    price = np.array([market.price for market in markets])[views.market]
    lowest = np.nanmin(views.probability, axis=1)
    highest = np.nanmax(views.probability, axis=1)
    agreed = consensus(price, views.median)
    has_enough = views.entrants >= MIN_ENTRANTS
    figures: Any = (
        np.where(has_enough, agreed, None),  # type: ignore[call-overload]
        np.where(has_enough, agreed - price, None),
        *(views.median, lowest, highest, highest - lowest, views.entrants),
        (micros(now) - views.time) / HOUR,
        (micros(now) - np.nanmin(views.said_at, axis=1)) / HOUR,
    )
    rows = zip(views.market.tolist(), *(column.tolist() for column in figures), strict=True)
    return ordered(
        (MarketConsensus(*markets[index], *rest) for index, *rest in rows), "disagreement"
    )


def ordered(rows: Iterable[MarketConsensus], sort: str) -> list[MarketConsensus]:
    """Sorts outlooks by the named order, with those that have no consensus yet at the end."""
    key = _ORDERS[sort]
    return sorted(rows, key=lambda row: (row.consensus is None, key(row), row.market))


def chosen(
    rows: list[MarketConsensus],
    now: datetime,
    *,
    subject: str | None = None,
    closes_within: float | None = None,
    sort: str = "disagreement",
) -> list[MarketConsensus]:
    """Filters and sorts outlooks as a reader asked. `closes_within` is a number of days."""
    if subject:
        known = ", ".join(subjects_of(rows)) or "none"
        rows = [row for row in rows if row.subject.casefold() == subject.strip().casefold()]
        if not rows:
            raise NotFound(f'No open forecast has the subject "{subject}". There are: {known}.')
    if closes_within is not None:
        days = timedelta(days=1)
        rows = [r for r in rows if r.closes_at and (r.closes_at - now) / days <= closes_within]
    return ordered(rows, sort)


def subjects_of(rows: Iterable[MarketConsensus]) -> list[str]:
    return sorted({row.subject for row in rows})


def _subject() -> Any:
    """Returns SQL for a market's category, or else that of the first strategy to review it."""
    first = (
        select(col(Strategy.category))
        .join(Forecast, col(Forecast.strategy) == Strategy.id)
        .where(col(Forecast.market) == Market.id, col(Forecast.model_id).is_not(None))
        .order_by(col(Forecast.id))
        .limit(1)
    )
    return func.coalesce(Market.category, first.scalar_subquery(), "other")
