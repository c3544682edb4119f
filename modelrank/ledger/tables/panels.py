"""The tables of panels. A *panel* is every entrant answering a market's first review.

All of them get the same *brief*, which is the markets and evidence that one wakeup showed.
"""

from datetime import datetime
from typing import Any

from sqlalchemy import UniqueConstraint
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial
from modelrank.ledger.tables.seal import sealed


class PanelRow(SQLModel):
    """One entrant's answer about one market of a panel, in which all entrants get the same prompt.

    A row holds no cost, since a call's cost can be corrected later. Its cost is the entry for its
    `attempt` in `router.spend.by_panel_attempt`, divided by `markets_asked`.
    """

    id: int = serial()
    # The time, price and close are those that the entrant was shown, however late it answered.
    time: datetime = Field(index=True)
    market: str = Field(foreign_key="markets.id")
    price: float
    closes_at: datetime | None = None
    wakeup: str = Field(foreign_key="wakeups.id", index=True)
    model_id: int = Field(foreign_key="models.id")
    # The keys of the entrant's calls for this answer start with this.
    attempt: str
    # The number of markets in the prompt, including any on which entrants were not compared.
    markets_asked: int
    status: str  # ok, hold or invalid
    probability: float | None = None  # not calibrated, and set only if the status is ok
    reason: str = prose()


@sealed
class PanelAnswer(PanelRow, table=True):
    """An answer given when all entrants were asked, including that of the one that traded."""

    __tablename__ = "panel_answers"
    # A market is put to all entrants a second time only when its question is reworded.
    __table_args__ = (UniqueConstraint("market", "model_id", "wakeup", name="uq_panel_answers"),)


@sealed
class CaughtUpAnswer(PanelRow, table=True):
    """An answer given afterwards, to a stored prompt that the entrant missed when the others were
    asked. It counts toward no rank, and cannot make the entrant a leader.

    Its status is `SEARCHED` if the model looked at the web, where it could have seen the outcome.
    Such a row is never scored, and is kept only so that the prompt is not offered again.
    """

    __tablename__ = "caught_up_answers"
    __table_args__ = (UniqueConstraint("market", "model_id", "wakeup"),)


SEARCHED = "searched"


@sealed
class PanelBrief(SQLModel, table=True):
    """The markets, instructions and evidence that were put to all entrants alike, as compressed
    JSON. `agents.stored_briefs` reads it.
    """

    __tablename__ = "panel_briefs"

    id: int = serial()
    wakeup: str = Field(foreign_key="wakeups.id", unique=True)
    packed: bytes


class PanelSeat(SQLModel, table=True):
    """An answer that an entrant has yet to give to a prompt that is put to all entrants. The row is
    deleted once the answer is stored.
    """

    __tablename__ = "panel_seats"

    wakeup: str = Field(primary_key=True, foreign_key="wakeups.id")
    model_id: int = Field(primary_key=True, foreign_key="models.id")
    time: datetime
    # The markets on which the entrants are compared. The prompt, in `brief`, may hold others too.
    markets: list[str] = document(list)
    brief: dict[str, Any] = document(dict)
