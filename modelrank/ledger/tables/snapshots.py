"""Past readings of the leaderboard."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import serial


class StoredSnapshot(SQLModel, table=True):
    """The leaderboard as it stood at one time. Read it through `leaderboard.snapshots`.

    `boards` and `detail` are JSON, compressed with zlib. `head` is the hash chain's newest hash at
    that time, and `mark` is a digest of the data and settings that the boards were computed from.
    """

    __tablename__ = "snapshots"

    id: int = serial()
    time: datetime = Field(unique=True)
    head: str | None = None
    mark: str
    boards: bytes
    # Only the latest snapshot keeps this, so that years of hourly snapshots stay small.
    detail: bytes | None = None
