"""Panels: every entrant answers the brief of a market's first review."""

from datetime import datetime
from typing import Any

from sqlalchemy import UniqueConstraint
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial
from modelrank.ledger.tables.seal import sealed


class PanelRow(SQLModel):
    """One entrant's answer about one market of a panel's brief.

    A row holds no cost, since a call's cost can be corrected. It costs its `attempt`'s entry in
    `router.spend.by_panel_attempt`, divided by `markets_asked`.
    """

    id: int = serial()
    # The time, price and close are the brief's, whenever the answer came.
    time: datetime = Field(index=True)
    market: str = Field(foreign_key="markets.id")
    price: float
    closes_at: datetime | None = None
    wakeup: str = Field(foreign_key="wakeups.id", index=True)
    model_id: int = Field(foreign_key="models.id")
    # The key that the entrant's calls are keyed under.
    attempt: str
    # All the markets of the brief, including any that had no panel in it.
    markets_asked: int
    status: str  # ok, hold or invalid
    probability: float | None = None  # raw, and set only if the status is ok
    reason: str = prose()


@sealed
class PanelAnswer(PanelRow, table=True):
    """An answer that was given when the panel sat. The rolled entrant has one like the others."""

    __tablename__ = "panel_answers"
    # A market gets a second panel only when its question is reworded.
    __table_args__ = (UniqueConstraint("market", "model_id", "wakeup", name="uq_panel_answers"),)


@sealed
class CaughtUpAnswer(PanelRow, table=True):
    """An answer that was given later, to the stored brief. It counts toward no leader or rank.

    Its status is `SEARCHED` if the model looked at the web. Such a row is never scored, and is
    kept only so that the brief is not offered again.
    """

    __tablename__ = "caught_up_answers"
    __table_args__ = (UniqueConstraint("market", "model_id", "wakeup"),)


SEARCHED = "searched"


@sealed
class PanelBrief(SQLModel, table=True):
    """All that a panel was shown, as compressed JSON. `agents.stored_briefs` reads it."""

    __tablename__ = "panel_briefs"

    id: int = serial()
    wakeup: str = Field(foreign_key="wakeups.id", unique=True)
    packed: bytes


class PanelSeat(SQLModel, table=True):
    """An entrant that has yet to answer a panel. It is deleted when its rows are written."""

    __tablename__ = "panel_seats"

    wakeup: str = Field(primary_key=True, foreign_key="wakeups.id")
    model_id: int = Field(primary_key=True, foreign_key="models.id")
    time: datetime
    # Those of the brief's markets whose panel this is.
    markets: list[str] = document(list)
    brief: dict[str, Any] = document(dict)
