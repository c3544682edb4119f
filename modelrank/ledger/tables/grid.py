"""The tables of the price grid, where models predict crypto charts. See `grid` for its terms.

Scores are worked out afresh from these rows, under today's rules. Questions and candles are timed
in seconds since 1970, since they are read by the hundred thousand.
"""

from datetime import date, datetime
from typing import Any

from sqlalchemy import BigInteger, Index, UniqueConstraint
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial
from modelrank.ledger.tables.seal import sealed


@sealed
class GridCandle(SQLModel, table=True):
    __tablename__ = "grid_candles"
    __table_args__ = (UniqueConstraint("instrument", "timeframe", "time"),)

    id: int = serial()
    instrument: str
    timeframe: str
    time: int = Field(sa_type=BigInteger)
    open: float
    high: float
    low: float
    close: float
    volume: float | None = None


@sealed
class GridQuestion(SQLModel, table=True):
    """One chart to predict, with the prompt (`payload`) that every model was sent.

    `slot` is when it was asked, and `cell` gives its horizon and the timeframe of its candles.
    """

    __tablename__ = "grid_questions"
    __table_args__ = (UniqueConstraint("slot", "instrument", "cell"),)

    id: int = serial()
    slot: int = Field(sa_type=BigInteger)
    instrument: str
    cell: int  # its place in grid.cells.CELLS
    payload: str = prose()


@sealed
class GridForecast(SQLModel, table=True):
    """One model's answer to a grid question. Its replies and costs are in `calls`, under `key`.

    A replay that asks again after a failure adds a row, and the newest row counts.
    """

    __tablename__ = "grid_forecasts"
    __table_args__ = (
        Index("ix_grid_forecasts_question", "question_id", "model_id"),
        {"info": {"pending": "asked"}},
    )

    id: int = serial()
    question_id: int = Field(foreign_key="grid_questions.id")
    model_id: int = Field(foreign_key="models.id")
    status: str = Field(default="asked", index=True)  # then ok, invalid, failed or late
    side: int = 0  # 1 long, 0 sideways, -1 short
    confidence: float | None = None
    take_profit_pct: float | None = None
    stop_loss_pct: float | None = None
    error: str | None = prose(None)

    @property
    def key(self) -> str:
        return attempt_key(self.question_id, self.model_id)


def attempt_key(question_id: int, model_id: int) -> str:
    return f"grid/{question_id}/{model_id}"


@sealed
class GridEpoch(SQLModel, table=True):
    """The start of a period in which the benchmark of crypto charts runs under one set of rules."""

    __tablename__ = "grid_epochs"

    id: int = serial()
    start: datetime
    reason: str = prose()
    rules: dict[str, Any] = document(dict)
    # The newest row of grid_forecasts when the period began. Release 0.1.0 did not store it.
    after_forecast_id: int | None = Field(default=None, sa_type=BigInteger)


class GridSnapshot(SQLModel, table=True):
    """The grid's report as it stood at the start of a day, as JSON compressed with zlib."""

    __tablename__ = "grid_snapshots"

    day: date = Field(primary_key=True)
    report: bytes
