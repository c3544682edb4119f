"""Earlier wordings of questions, and the answers that no board counts."""

from datetime import datetime

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import prose, serial
from modelrank.ledger.tables.seal import sealed


@sealed
class Wording(SQLModel, table=True):
    """How a market read until `replaced_at`. Its present wording is in its own row."""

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
    """What was said and bet on one market in one wakeup is left out of every score.

    With a `model_id`, that holds for one entrant alone. See `ledger.exclusions`.
    """

    __tablename__ = "exclusions"
    __table_args__ = (Index("ix_exclusions_answer", "market", "wakeup"),)

    id: int = serial()
    time: datetime
    market: str = Field(foreign_key="markets.id")
    wakeup: str = Field(foreign_key="wakeups.id")
    model_id: int | None = Field(default=None, foreign_key="models.id")
    reason: str
