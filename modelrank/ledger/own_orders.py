"""Finds the markets whose price our own real order has moved, so that it is no fair baseline."""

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
    """Returns SQL for the time of our first real order that could move a market, or else NULL.

    `market` is an id, or a column of ids.
    """
    return _first_orders().where(col(_MOVED.id) == market).scalar_subquery()


def moved_since(session: Session, market: str) -> datetime | None:
    """Returns the time of our first real order that could move this market, or None."""
    return session.scalar(select(first_order_time(market)))


def moved_markets(session: Session) -> dict[str, datetime]:
    """Returns, by market id, the time of our first real order that could move each market."""
    query = _first_orders().add_columns(col(_MOVED.id)).group_by(_MOVED.id)
    return {market: time for time, market in session.execute(query)}


def _first_orders() -> Select[datetime]:
    """Returns the query for the time of the earliest accepted order that could move a market.

    An order counts for every Manifold market in its group, since buying one answer of a question
    can move the others.
    """
    return (
        select(func.min(col(Submission.time)))
        .join(Receipt, _ACCEPTED)
        .join(_ORDERED, col(_ORDERED.id) == Submission.subject)
        .join(_MOVED, col(_MOVED.group) == _ORDERED.group)
        .where(col(Submission.kind) == "order", col(_MOVED.source) == "manifold")
    )
