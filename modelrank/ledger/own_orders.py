"""Markets whose price our own order at a venue has moved, so that it no longer measures skill."""

from datetime import datetime
from typing import Any

from sqlalchemy import ScalarSelect, select
from sqlmodel import Session, col, func

from modelrank.ledger.tables.venues import Receipt, Submission

_ACCEPTED = (col(Receipt.submission_id) == Submission.id) & (col(Receipt.status) == "accepted")
_REAL = col(Submission.kind) == "order"


def first_order_time(market: Any) -> ScalarSelect[datetime]:
    """SQL for when the first real order on `market`, an id or a column, was made; else NULL."""
    query = select(func.min(Submission.time)).join(Receipt, _ACCEPTED)
    return query.where(_REAL, col(Submission.subject) == market).scalar_subquery()


def moved_since(session: Session, market: str) -> datetime | None:
    return session.scalar(select(first_order_time(market)))


def moved_markets(session: Session) -> dict[str, datetime]:
    query = select(col(Submission.subject), func.min(Submission.time)).join(Receipt, _ACCEPTED)
    return dict(session.execute(query.where(_REAL).group_by(Submission.subject)).all())
