"""Earlier wordings of questions, and the answers that no board counts."""

from datetime import datetime

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import prose, serial
from modelrank.ledger.tables.seal import sealed


@sealed
class Wording(SQLModel, table=True):
    """The wording that a market had until `replaced_at`. The present wording is in `markets`."""

    __tablename__ = "wordings"

    id: int = serial()
    market: str = Field(foreign_key="markets.id", index=True)
    replaced_at: datetime
    question: str = prose()
    description: str = prose()
    # False if the next wording only added a clarification or mended a typo.
    meaning_changed: bool


@sealed
class Exclusion(SQLModel, table=True):
    """A note that no score counts the forecasts and bets on one market in one strategy turn.

    If `model_id` is set, only that entrant's are left out. See `ledger.exclusions`.
    """

    __tablename__ = "exclusions"
    __table_args__ = (Index("ix_exclusions_answer", "market", "wakeup"),)

    id: int = serial()
    time: datetime
    market: str = Field(foreign_key="markets.id")
    wakeup: str = Field(foreign_key="wakeups.id")
    model_id: int | None = Field(default=None, foreign_key="models.id")
    reason: str
