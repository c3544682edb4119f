"""Calls to models and paid services, and the money set aside for them."""

from datetime import date, datetime
from typing import Any

from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial


class Call(SQLModel, table=True):
    """One request, answered or not. A retry is another row with the same key."""

    __tablename__ = "calls"

    id: int = serial()
    key: str = Field(index=True)
    request_id: str = Field(unique=True)
    time: datetime = Field(index=True)
    # The real UTC day whose budget paid, which in a replay is not the day of `time`.
    day: date | None = None
    purpose: str  # what the call is for; see `router.purposes`
    wakeup: str | None = Field(default=None, index=True)
    strategy: str | None = None
    model_id: int | None = Field(default=None, foreign_key="models.id")
    status: str  # ok, hold, invalid or error
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency_seconds: float | None = None
    cost_usd: float | None = None
    cost_source: str | None = None
    # What the call counted for against the daily spending caps: its cost, or a stand-in where that
    # is unknown.
    charged_usd: float = 0.0
    error: str | None = prose(None)
    detail: dict[str, Any] = document(dict)
    prompt: list[dict[str, Any]] = document(list)
    reply: str | None = prose(None)
    # The model that the reply names as its author.
    served: str | None = prose(None)


class Reservation(SQLModel, table=True):
    """Money set aside for a call that is under way. A row that outlives its call shows a crash."""

    __tablename__ = "reservations"

    request_id: str = Field(primary_key=True)
    key: str
    day: date
    expires_at: datetime
    purpose: str
    wakeup: str | None = None
    strategy: str | None = None
    model_id: int | None = Field(default=None, foreign_key="models.id")
    usd: float
    # The part of the daily budget that the call must also fit in, such as that for "search".
    share: str | None = None

    def as_call(self, **outcome: Any) -> Call:
        return Call(**self.model_dump(exclude={"usd", "expires_at", "share"}), **outcome)


class DailySpend(SQLModel, table=True):
    """One day's charges and reservations under one spending cap.

    `scope` names the cap: "all", "model:<id>", "strategy:<id>", or a part of the budget such as
    "search".
    """

    __tablename__ = "daily_spend"

    day: date = Field(primary_key=True)
    scope: str = Field(primary_key=True)
    usd: float = 0.0
