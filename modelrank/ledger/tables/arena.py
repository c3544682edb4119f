"""The tables of the arena, where models predict scheduled events. Scores are never stored."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, UniqueConstraint
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial
from modelrank.ledger.tables.seal import sealed


@sealed
class ArenaEvent(SQLModel, table=True):
    """One version of a scheduled event. The newest row with the same `event` id is in force."""

    __tablename__ = "arena_events"

    id: int = serial()
    time: datetime
    event: str = Field(index=True)
    type: str
    title: str = prose()
    description: str = prose()
    happens_at: datetime
    cancelled: bool = False
    details: dict[str, str] = document(dict)
    # The fields to predict are copied from the event's type, so that editing the type's file
    # changes no score.
    fields: list[dict[str, Any]] = document(list)


class ArenaEntry(SQLModel, table=True):
    """A model's unfinished work on an event, kept until its final prediction is stored."""

    __tablename__ = "arena_entries"

    event: str = Field(primary_key=True)
    model_id: int = Field(primary_key=True, foreign_key="models.id")
    # Until this time, a worker has claimed the entry and is asking the model.
    held_until: datetime | None = None
    tried_at: datetime | None = None
    failures: int = 0
    # The status that the prediction gets if the event happens before the model has answered: error,
    # late or unasked.
    status: str = "unasked"
    error: str | None = prose(None)
    setup: dict[str, Any] = document(dict)
    keys: list[str] = document(list)
    searches: list[dict[str, Any]] = document(list)


@sealed
class ArenaPrediction(SQLModel, table=True):
    """A model's one answer to an event, or its failure to give one."""

    __tablename__ = "arena_predictions"
    __table_args__ = (UniqueConstraint("event", "model_id"),)

    id: int = serial()
    time: datetime
    event: str
    model_id: int = Field(foreign_key="models.id")
    version_id: int = Field(foreign_key="arena_events.id", sa_type=BigInteger)
    status: str  # ok, invalid, error, late or unasked
    error: str | None = prose(None)
    answers: dict[str, dict[str, Any]] = document(dict)  # by field: value and confidence
    rationale: str = prose()
    setup: dict[str, Any] = document(dict)  # the web search and reasoning that the model really had
    search_count: int = 0
    searches: list[dict[str, Any]] = document(list)
    call_ids: list[int] = document(list)


@sealed
class ArenaActual(SQLModel, table=True):
    """The real outcome of one field of an event.

    The newest row for a field is in force. A row with neither a number nor a category withdraws the
    earlier ones.
    """

    __tablename__ = "arena_actuals"

    id: int = serial()
    time: datetime
    event: str = Field(index=True)
    field: str
    number: float | None = None
    category: str | None = prose(None)
    source: str = prose()
    url: str | None = prose(None)
    manual: bool

    @property
    def value(self) -> float | str | None:
        return self.category if self.number is None else self.number
