"""The outbox: what is to be sent to a venue, and what became of it."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Index
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial
from modelrank.ledger.tables.seal import sealed


@sealed
class Submission(SQLModel, table=True):
    __tablename__ = "submissions"
    __table_args__ = (Index("ix_submissions_subject", "subject", "id"),)

    id: int = serial()
    time: datetime
    key: str = Field(unique=True)
    venue: str
    kind: str  # order, dry run, forecast or comment
    # A market's id, or "metaculus:" and a question's.
    subject: str
    title: str = prose()
    entrant: str
    # It is not sent after this time. An order also expires then.
    deadline: datetime
    # The key of a submission that must be accepted first.
    follows: str | None = None
    # The request, exactly as it is sent. Empty if there was nothing to send.
    body: dict[str, Any] = document(dict)
    # What it was made from, and what is needed to find it at the venue.
    detail: dict[str, Any] = document(dict)


@sealed
class Receipt(SQLModel, table=True):
    """One step of a submission. The latest says how it stands; see `venues.outbox.Status`."""

    __tablename__ = "receipts"
    __table_args__ = (Index("ix_receipts_submission", "submission_id", "id"),)

    id: int = serial()
    time: datetime
    submission_id: int = Field(foreign_key="submissions.id", sa_type=BigInteger)
    status: str
    # Nothing more will be sent or filled.
    final: bool
    # How often it has been sent so far.
    tries: int
    reason: str = prose()
    reply: dict[str, Any] = document(dict)


class AwaitedQuestion(SQLModel, table=True):
    """An open question that has no answer yet. It is deleted when its submission is written."""

    __tablename__ = "awaited_questions"

    subject: str = Field(primary_key=True)
    title: str = prose()
    deadline: datetime
    reason: str = prose()
    failures: int = 0
    failed_at: datetime | None = None
