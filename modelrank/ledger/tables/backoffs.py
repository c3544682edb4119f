"""The table of models, sources and requests that are not to be tried again for a while."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import prose


class Backoff(SQLModel, table=True):
    """A wait before whatever `key` names is tried again. Use it through `ledger.backoffs`."""

    __tablename__ = "backoffs"

    key: str = Field(primary_key=True)
    until: datetime
    reason: str = prose()
    code: str = ""
