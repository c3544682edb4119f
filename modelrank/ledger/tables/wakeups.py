"""The tables of the markets that strategies are given, their turns, and their forecasts."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial

UNFINISHED = ("started", "waiting")


class Assignment(SQLModel, table=True):
    """A market that has reached a strategy, and its place in that strategy's queue."""

    __tablename__ = "assignments"

    strategy: str = Field(primary_key=True, foreign_key="strategies.id")
    market: str = Field(primary_key=True, foreign_key="markets.id", index=True)
    relevance: float = 0.0
    assigned_at: datetime
    tried_at: datetime | None = None
    # True if the last try got no reply. The market may then be tried again even though the clock
    # has not moved past `tried_at`.
    retry: bool = False
    reviewed_at: datetime | None = None
    reviewed_price: float | None = None
    # When evidence about the market last changed.
    evidence_at: datetime | None = None


class NearMiss(SQLModel, table=True):
    """An open market that fits a strategy's subject, but went to a strategy that it fits better."""

    __tablename__ = "near_misses"

    strategy: str = Field(primary_key=True, foreign_key="strategies.id")
    market: str = Field(primary_key=True, foreign_key="markets.id", index=True)
    winner: str


class Wakeup(SQLModel, table=True):
    """One turn of a strategy: the markets it reviewed, who answered, and the result."""

    __tablename__ = "wakeups"
    __table_args__ = (
        UniqueConstraint("strategy", "slot"),
        Index("ix_wakeups_status", "status", "strategy", "time"),
        Index("ix_wakeups_status_time", "status", "time"),
        Index("ix_wakeups_strategy", "strategy", "time"),
        Index("ix_wakeups_model", "model_id", "time"),
        Index("ix_wakeups_model_status", "model_id", "status", "time"),
        Index("ix_wakeups_pair", "strategy", "model_id", "time"),
    )

    id: str = Field(primary_key=True)
    time: datetime = Field(index=True)
    strategy: str = Field(foreign_key="strategies.id")
    slot: str | None = None
    version: str = ""
    model_id: int | None = Field(default=None, foreign_key="models.id")
    # The random number that drew the entrant, and each entrant's weight in that draw.
    roll: float | None = None
    weights: dict[str, float] = document(dict)
    markets: list[str] = document(list)
    # When its markets were shown to the entrant, and at which prices.
    asked_at: datetime | None = None
    prices: dict[str, float] = document(dict)
    # The questions that are each made of several markets, as asked; see `stats.events.Event`.
    events: list[dict[str, Any]] = document(list)
    evidence: list[dict[str, Any]] = document(list)
    status: str = "started"  # then waiting, or at last forecast, hold or failed
    error: str | None = prose(None)
    notes: str = prose()
    finished_at: datetime | None = None


class Forecast(SQLModel, table=True):
    """One probability for one market, `raw` as given and `calibrated` as used to size the bet."""

    __tablename__ = "forecasts"
    __table_args__ = (
        UniqueConstraint("wakeup", "market"),
        Index("ix_forecasts_pair", "strategy", "model_id", "id"),
        Index("ix_forecasts_model", "model_id", "id"),
        Index("ix_forecasts_strategy", "strategy", "id"),
    )

    id: int = serial()
    time: datetime
    wakeup: str = Field(foreign_key="wakeups.id")
    strategy: str = Field(foreign_key="strategies.id")
    model_id: int | None = Field(foreign_key="models.id")
    market: str = Field(foreign_key="markets.id", index=True)
    raw: float
    calibrated: float
    price: float
    reason: str = prose()
    # The stake, and the rule that set it or that left it at zero; see `agents.sizing.Rule`.
    stake: float = 0.0
    rule: str
    bankroll: float
