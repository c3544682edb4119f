"""Which services are being left alone."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import prose


class Backoff(SQLModel, table=True):
    """Read through `ledger.backoffs`."""

    __tablename__ = "backoffs"

    key: str = Field(primary_key=True)
    until: datetime
    reason: str = prose()
    code: str = ""
