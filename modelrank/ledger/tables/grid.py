"""The price grid's facts. Its scores are worked out from these afresh, under today's rules.

Slots and candles are timed in seconds since 1970, since they are read by the hundred thousand.
"""

from datetime import date, datetime
from typing import Any

from sqlalchemy import BigInteger, UniqueConstraint
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial


class GridCandle(SQLModel, table=True):
    __tablename__ = "grid_candles"

    instrument: str = Field(primary_key=True)
    timeframe: str = Field(primary_key=True)
    time: int = Field(primary_key=True, sa_type=BigInteger)
    open: float
    high: float
    low: float
    close: float
    volume: float | None = None


class GridQuestion(SQLModel, table=True):
    """One instrument and cell at one slot, with the payload that every model was sent."""

    __tablename__ = "grid_questions"
    __table_args__ = (UniqueConstraint("slot", "instrument", "cell"),)

    id: int = serial()
    slot: int = Field(sa_type=BigInteger)
    instrument: str
    cell: int  # its place in grid.cells.CELLS
    payload: str = prose()


class GridForecast(SQLModel, table=True):
    """A model's part in a question. Its reply is in `calls`, under the same key."""

    __tablename__ = "grid_forecasts"
    __table_args__ = (UniqueConstraint("question_id", "model_id"),)

    id: int = serial()
    question_id: int = Field(foreign_key="grid_questions.id")
    model_id: int = Field(foreign_key="models.id")
    status: str = Field(default="asked", index=True)  # then ok, invalid, failed or late
    side: int = 0  # 1 long, 0 sideways, -1 short
    confidence: float | None = None
    take_profit_pct: float | None = None
    stop_loss_pct: float | None = None
    cost_usd: float | None = 0.0
    error: str | None = prose(None)

    @property
    def key(self) -> str:
        return f"grid/{self.question_id}/{self.model_id}"


class GridEpoch(SQLModel, table=True):
    __tablename__ = "grid_epochs"

    id: int = serial()
    start: datetime
    reason: str = prose()
    rules: dict[str, Any] = document(dict)


class GridSnapshot(SQLModel, table=True):
    """The grid as a day began: JSON, compressed with zlib."""

    __tablename__ = "grid_snapshots"

    day: date = Field(primary_key=True)
    report: bytes
