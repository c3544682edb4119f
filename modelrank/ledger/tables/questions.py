"""What each generated market asks, and how far its resolution has come."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose


class Question(SQLModel, table=True):
    """How to resolve one generated market.

    Rows that have a threshold, and whose markets share a group, form one ladder of thresholds.
    """

    __tablename__ = "questions"

    market: str = Field(primary_key=True, foreign_key="markets.id")
    resolver: str  # fred, fomc, sec, crypto, fda, trials, rules, news or a plugin's name
    subject: str = prose()  # a series id, symbol, ticker, drug, record number or strategy id
    measure: str = ""  # what is read of the subject, such as level, change, percent or close
    period: str = ""  # the ISO date of the observation, or of the last day asked about
    threshold: float | None = None
    direction: str | None = None  # YES if strictly "above" or "below" the threshold
    terms: dict[str, Any] = document(dict)  # whatever else its resolver needs
    # When to ask the source next. None once the market is decided, or is left to a person.
    check_at: datetime | None = Field(default=None, index=True)
    checks: int = 0
    queued_at: datetime | None = None
    cancel_at: datetime
    note: str = prose()  # why it is not decided yet
