"""Choosing the group of markets that a strategy reviews next."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Executable, Float, bindparam, select
from sqlmodel import Session, and_, col, func, not_, or_

from modelrank.config.settings import Settings
from modelrank.entrants.brief import Card
from modelrank.ledger.tables import Assignment, Market, Position

# Groups considered for filling up a wakeup, counted from the head of the queue.
LOOKAHEAD = 40
_NOW: Any = bindparam("now")
_FRESH_SINCE: Any = bindparam("fresh_since")


@dataclass(frozen=True)
class Candidate:
    id: str
    group: str
    question: str
    due: bool


def tradeable(now: datetime, settings: Settings) -> ColumnElement[bool]:
    bounds = _bounds(now, settings)
    return _tradeable(bounds["now"], bounds["fresh_since"])


def _bounds(now: datetime, settings: Settings) -> dict[str, object]:
    """The queries below are built once, since that costs more than running them, and take these."""
    return {
        "now": now,
        "fresh_since": now - timedelta(minutes=settings.exchange.max_price_age_minutes),
        "reviewed_by": now - timedelta(hours=settings.wakeup.review_hours),
        "move": max(settings.wakeup.price_change - 1e-12, 1e-12),
    }


def _tradeable(now: object, fresh_since: object) -> ColumnElement[bool]:
    return and_(
        col(Market.status) == "open",
        or_(col(Market.closes_at).is_(None), col(Market.closes_at) > now),
        or_(not_(col(Market.mirrored)), col(Market.quoted_at) >= fresh_since),
    )


def _due() -> ColumnElement[bool]:
    """Never reviewed, reviewed too long ago, or changed since; and not just tried in vain."""
    tried_at, reviewed_at = col(Assignment.tried_at), col(Assignment.reviewed_at)
    moved = func.abs(col(Market.price) - col(Assignment.reviewed_price))
    return and_(
        or_(tried_at.is_(None), tried_at < _NOW, col(Assignment.retry)),
        or_(
            reviewed_at.is_(None),
            reviewed_at <= bindparam("reviewed_by"),
            moved >= bindparam("move", type_=Float),
            col(Assignment.evidence_at) > reviewed_at,
        ),
    )


def strategies_with_work(session: Session, now: datetime, settings: Settings) -> set[str]:
    return set(session.scalars(_busy(), _bounds(now, settings)))


@cache
def _busy() -> Executable:
    query = select(col(Assignment.strategy)).join(Market, col(Market.id) == Assignment.market)
    return query.where(_tradeable(_NOW, _FRESH_SINCE), _due()).distinct()


def queue(session: Session, strategy: str, now: datetime, settings: Settings) -> list[Candidate]:
    """The strategy's tradeable markets, the longest-waiting first."""
    rows = session.execute(_queue(), _bounds(now, settings) | {"strategy": strategy})
    return [Candidate(*row) for row in rows]


@cache
def _queue() -> Executable:
    waiting_since = func.coalesce(Assignment.tried_at, Assignment.assigned_at)
    return (
        select(col(Market.id), col(Market.group), col(Market.question), _due())
        .join(Assignment, col(Assignment.market) == Market.id)
        .where(col(Assignment.strategy) == bindparam("strategy"), _tradeable(_NOW, _FRESH_SINCE))
        .order_by(waiting_since, col(Market.closes_at).nulls_last(), col(Market.id))
    )


def choose_group(waiting: Sequence[Candidate], size: int) -> list[str]:
    """The event of the longest-waiting market, then the most similar events that fit whole.

    Starting from the head of the queue is what keeps any market from starving.
    """
    events: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in sorted(waiting, key=lambda c: not c.due):
        if candidate.due or candidate.group in events:
            events[candidate.group].append(candidate)
    # An event too large for one wakeup is taken in parts, without its unchanged markets.
    parts = [m if len(m) <= size else [c for c in m if c.due] for m in events.values()]
    if not parts:
        return []
    chosen, words = parts[0][:size], _words(parts[0])
    for part in sorted(parts[1:LOOKAHEAD], key=lambda p: -len(words & _words(p[:1]))):
        if len(chosen) + len(part) <= size:
            chosen += part
    return [candidate.id for candidate in chosen]


def choose_events(waiting: Sequence[Candidate], size: int) -> list[str]:
    """For an algorithm, which has no window to fill: no event is ever taken in parts."""
    sizes = Counter(candidate.group for candidate in waiting)
    first = next((candidate.group for candidate in waiting if candidate.due), "")
    size = max(size, sizes[first])
    return choose_group([c for c in waiting if sizes[c.group] <= size], size)


def cards(session: Session, strategy: str, ids: Sequence[str]) -> list[Card]:
    rows = session.execute(_cards(), {"strategy": strategy, "ids": ids})
    by_id = {row[0]: Card(*row) for row in rows}
    return [by_id[market] for market in ids]


@cache
def _cards() -> Executable:
    held = col(Position.market) == Market.id, col(Position.strategy) == bindparam("strategy")
    shown: Any = (Market.id, Market.question, Market.description, Market.group, Market.closes_at)
    query = select(*shown, col(Market.price), func.coalesce(Position.shares, 0.0))
    return query.outerjoin(Position, and_(*held)).where(col(Market.id).in_(bindparam("ids")))


def _words(part: Sequence[Candidate]) -> set[str]:
    return {word for c in part for word in re.findall(r"\w{4,}", c.question.lower())}
