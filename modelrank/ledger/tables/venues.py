"""The tables of what is sent to venues, the outside sites where we post forecasts or orders."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Index
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial
from modelrank.ledger.tables.seal import sealed


@sealed
class Submission(SQLModel, table=True):
    """One request for Metaculus or Manifold. Its progress is recorded in `Receipt` rows."""

    __tablename__ = "submissions"
    __table_args__ = (Index("ix_submissions_subject", "subject", "id"),)

    id: int = serial()
    time: datetime
    key: str = Field(unique=True)
    venue: str
    kind: str  # order, dry run, forecast or comment
    # This is a market's id, or "metaculus:" followed by a question's id.
    subject: str
    title: str = prose()
    entrant: str
    # It is not sent after this time. An order also expires then.
    deadline: datetime
    # The key of a submission that must be accepted first.
    follows: str | None = None
    # The request, exactly as it is sent. Empty if there was nothing to send.
    body: dict[str, Any] = document(dict)
    # What the request was made from, and what is needed to find its result at the venue.
    detail: dict[str, Any] = document(dict)


@sealed
class Receipt(SQLModel, table=True):
    """One step in sending a submission. The latest gives its `venues.outbox.Status`."""

    __tablename__ = "receipts"
    __table_args__ = (Index("ix_receipts_submission", "submission_id", "id"),)

    id: int = serial()
    time: datetime
    submission_id: int = Field(foreign_key="submissions.id", sa_type=BigInteger)
    status: str
    # True once nothing more will be sent, and an order can fill no further.
    final: bool
    # How many times the submission has been sent so far.
    tries: int
    reason: str = prose()
    reply: dict[str, Any] = document(dict)


class AwaitedQuestion(SQLModel, table=True):
    """An open question on an outside site that we have yet to answer. The row is deleted once an
    answer is queued.
    """

    __tablename__ = "awaited_questions"

    subject: str = Field(primary_key=True)
    title: str = prose()
    deadline: datetime
    reason: str = prose()
    failures: int = 0
    failed_at: datetime | None = None
