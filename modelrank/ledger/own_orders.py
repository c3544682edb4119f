"""Markets whose price our own order at a venue has moved, so that it no longer measures skill."""

from datetime import datetime
from typing import Any

from sqlalchemy import ScalarSelect, Select, select
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func

from modelrank.ledger.tables import Market
from modelrank.ledger.tables.venues import Receipt, Submission

_ACCEPTED = (col(Receipt.submission_id) == Submission.id) & (col(Receipt.status) == "accepted")
_ORDERED = aliased(Market)
_MOVED = aliased(Market)


def first_order_time(market: Any) -> ScalarSelect[datetime]:
    """SQL for when a real order first moved `market`, an id or a column; else NULL."""
    return _first_orders().where(col(_MOVED.id) == market).scalar_subquery()


def moved_since(session: Session, market: str) -> datetime | None:
    return session.scalar(select(first_order_time(market)))


def moved_markets(session: Session) -> dict[str, datetime]:
    query = _first_orders().add_columns(col(_MOVED.id)).group_by(_MOVED.id)
    return {market: time for time, market in session.execute(query)}


def _first_orders() -> Select[datetime]:
    """An order on one answer of a market counts for its other answers, which it can move too."""
    return (
        select(func.min(col(Submission.time)))
        .join(Receipt, _ACCEPTED)
        .join(_ORDERED, col(_ORDERED.id) == Submission.subject)
        .join(_MOVED, col(_MOVED.group) == _ORDERED.group)
        .where(col(Submission.kind) == "order", col(_MOVED.source) == "manifold")
    )
