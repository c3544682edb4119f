"""Past readings of the leaderboard."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import serial


class StoredSnapshot(SQLModel, table=True):
    """Read through `leaderboard.snapshots`. Both documents are JSON, compressed with zlib."""

    __tablename__ = "snapshots"

    id: int = serial()
    time: datetime = Field(unique=True)
    head: str | None = None
    mark: str
    boards: bytes
    # Only the latest keeps this, so that years of hourly snapshots stay small.
    detail: bytes | None = None
