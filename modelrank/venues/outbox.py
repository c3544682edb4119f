"""Keeps the *outbox*, which stores each request for a venue as a *submission*.

No row is ever changed. Each step in sending adds a *receipt*, and the latest gives the status.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func, select

from modelrank.config.secrets import redact
from modelrank.ledger import meta
from modelrank.ledger.database import lock
from modelrank.ledger.tables.venues import Receipt, Submission

MAX_REASON_CHARS = 500
Status = Literal[
    "sending",
    "accepted",
    "refused",  # The venue refused it. It is tried again unless the receipt is final.
    "unknown",  # it may have arrived, so it is looked up
    "absent",  # the look-up showed that it did not arrive
    "missed",  # it should have been sent, and no longer can be
    "skipped",  # there was nothing to send
    "kept",  # Its deadline passed while `submit` was off.
]
UNFINISHED = col(Receipt.final).is_not(True)


@dataclass(frozen=True)
class SendResult:
    """The result of one step in sending a request. `final` means that no more steps will follow."""

    status: Status
    reason: str = ""
    reply: Mapping[str, Any] = field(default_factory=dict)
    final: bool = True


@dataclass(frozen=True)
class OutboxItem:
    """A request for an outside site, and the record of the latest step in sending it, if any."""

    submission: Submission
    receipt: Receipt | None

    @property
    def status(self) -> str:
        return self.receipt.status if self.receipt else "queued"

    @property
    def final(self) -> bool:
        return bool(self.receipt and self.receipt.final)

    @property
    def tries(self) -> int:
        return self.receipt.tries if self.receipt else 0

    @property
    def reason(self) -> str:
        return self.receipt.reason if self.receipt else ""

    @property
    def reply(self) -> Mapping[str, Any]:
        return self.receipt.reply if self.receipt else {}

    @property
    def since(self) -> datetime:
        return (self.receipt or self.submission).time

    @property
    def in_doubt(self) -> bool:
        """Returns whether the request may have arrived, as when a worker died while sending it."""
        return self.status in ("sending", "unknown")

    @property
    def is_scored(self) -> bool:
        return "scores" in self.reply

    @property
    def is_unsent(self) -> bool:
        return not self.final and self.status in ("queued", "refused", "absent")


def with_receipts(*columns: Any) -> Any:
    """Returns a query for these columns of each submission joined to its latest receipt."""
    other = aliased(Receipt)
    latest = select(func.max(other.id)).where(other.submission_id == Submission.id)
    joined = col(Receipt.id) == latest.correlate(Submission).scalar_subquery()
    return select(*columns).select_from(Submission).outerjoin(Receipt, joined)


def items(session: Session, *where: Any, last: int | None = None) -> list[OutboxItem]:
    """Returns the matching submissions, oldest first. `last` keeps only that many of the newest."""
    query = with_receipts(Submission, Receipt).where(*where).order_by(col(Submission.id).desc())
    return [OutboxItem(*row) for row in session.exec(query.limit(last))][::-1]


def by_key(session: Session, key: str) -> OutboxItem | None:
    return next(iter(items(session, Submission.key == key)), None)


def hold(session: Session) -> None:
    """Locks the outbox until the transaction ends, so that one writer at a time acts on it."""
    lock(session, "outbox")


def add(session: Session, submission: Submission, outcome: SendResult | None = None) -> None:
    """Adds a submission, unless one with its key exists.

    An `outcome`, such as "skipped", is stored as its status at once, so that it is never sent.
    """
    hold(session)
    if by_key(session, submission.key) is None:
        session.add(submission)
        session.flush()
        if outcome:
            record(session, OutboxItem(submission, None), outcome, submission.time)


def record(
    session: Session, item: OutboxItem, outcome: SendResult, now: datetime
) -> OutboxItem | None:
    """Stores the result of a step, and returns the updated item.

    If another worker has stored a step since `item` was read, it stores nothing and returns None.
    But a first acceptance is stored even then, so that the request is not sent again.
    """
    hold(session)
    (current,) = items(session, Submission.id == item.submission.id)
    moved_on = (current.receipt and current.receipt.id) != (item.receipt and item.receipt.id)
    if moved_on and (outcome.status != "accepted" or current.status == "accepted"):
        return None
    receipt = Receipt(
        time=now,
        submission_id=item.submission.id,
        status=outcome.status,
        final=outcome.final,
        tries=current.tries + (outcome.status == "sending"),
        reason=redact(outcome.reason)[:MAX_REASON_CHARS],
        reply=dict(outcome.reply),
    )
    session.add(receipt)
    session.flush()
    return OutboxItem(item.submission, receipt)


def barred(session: Session) -> str | None:
    """Returns why nothing may be sent from this ledger now, or None if sending is allowed."""
    if meta.get(session, "kind") != "live":
        return "this ledger is not live"
    return "the fleet is paused" if meta.is_paused(session) else None
