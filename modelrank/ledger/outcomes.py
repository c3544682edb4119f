"""Defines when a market's outcome counts as known, for calibration, scoring and the exchange."""

from datetime import datetime

from sqlalchemy import ColumnElement
from sqlmodel import and_, case, col, not_, or_

from modelrank.ledger.tables import Market

YES_OR_NO = col(Market.outcome).in_(("YES", "NO"))
DECIDED = or_(
    col(Market.status) == "paid",
    and_(col(Market.status) == "proposed", YES_OR_NO, not_(col(Market.manual))),
)
"""The SQL condition that a market's outcome counts as known: it has been paid out, or it awaits
payout with a YES or NO that was not entered by hand.
"""


def yes_value(outcome: str | None, probability: float | None) -> float | None:
    """Returns what a YES share pays, or None if the market is undecided or cancelled."""
    return {"YES": 1.0, "NO": 0.0, "MKT": probability}.get(outcome or "")


def status_at(market: Market, now: datetime) -> str:
    """Returns the market's status, which is "closed" past its close even if stored as "open"."""
    overdue = market.closes_at is not None and market.closes_at <= now
    return "closed" if market.status == "open" and overdue else market.status


def status_column(now: datetime) -> ColumnElement[str]:
    """Returns SQL for a market's status, in which an open market past its close is "closed"."""
    overdue = and_(col(Market.status) == "open", col(Market.closes_at) <= now)
    return case((overdue, "closed"), else_=col(Market.status))
