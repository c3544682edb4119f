"""Sends the stored requests for an outside site. Several workers may do so, and any may crash."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlmodel import Session

from modelrank.config.clock import Clock
from modelrank.feeds.http import SourceError
from modelrank.ledger import seal
from modelrank.ledger.database import Ledger, patiently
from modelrank.ledger.tables.venues import Submission
from modelrank.venues import outbox
from modelrank.venues.outbox import UNFINISHED, OutboxItem, SendResult
from modelrank.venues.venue import Venue, explained

# If a site asks us to wait longer than this, or to wait a second time, this round of sending ends.
LONGEST_WAIT_SECONDS = 15
LONGEST_DELAY_MINUTES = 60


def retry_delay(failures: int) -> timedelta:
    """Returns the wait before the next try: zero after one failure, then 1, 3, 7… minutes."""
    minutes = 2 ** min(max(failures - 1, 0), 10) - 1
    return timedelta(minutes=min(minutes, LONGEST_DELAY_MINUTES))


def expire(session: Session, venue: str, now: datetime, *, submit: bool) -> None:
    """Gives a final status to submissions that can no longer be sent. It makes no request."""
    for item in outbox.items(session, Submission.venue == venue, UNFINISHED):
        if item.is_unsent and (outcome := _too_late(session, item, now, submit=submit)):
            outbox.record(session, item, outcome, now)


def _too_late(
    session: Session, item: OutboxItem, now: datetime, *, submit: bool
) -> SendResult | None:
    follows = item.submission.follows
    first = outbox.by_key(session, follows) if follows else None
    if first and first.final and first.status != "accepted":
        return SendResult("skipped", f"its {first.submission.kind} was {first.status}")
    if now < item.submission.deadline:
        return None
    if not submit and not item.tries:
        return SendResult("kept", "submit is off")
    return SendResult("missed", item.reason or "its time ran out before it could be sent")


@dataclass
class Delivery:
    """Sends and checks the requests stored for Metaculus or Manifold, in one round of work.

    A method raises `SourceError` if the round must end, as when the site asks for a long wait.
    """

    ledger: Ledger
    clock: Clock
    venue: Venue
    submit: bool
    faults: list[str] = field(default_factory=list)
    _tried: set[int] = field(default_factory=set)
    _has_waited: bool = False

    def reconcile(self) -> None:
        """Looks up submissions that may have arrived, and orders that may have filled further."""
        for item in self._unfinished():
            if item.is_unsent:
                continue
            with self.noting(f"looking up {item.submission.subject}"):
                found = self.venue.look_up(item, self.clock.now())
                before = item.status, item.reply, item.final
                if found and (found.status, found.reply, found.final) != before:
                    self.record(item, found)
        self._expire()

    @contextmanager
    def noting(self, doing: str) -> Iterator[None]:
        """Catches a venue's error in the block, and adds it to `faults` under the label `doing`.

        The error is raised instead if the venue refuses the token or asks for a long wait.
        """
        try:
            yield
        except SourceError as error:
            if self.venue.refuses_token(error):
                raise
            self._heed(error)
            self.faults.append(f"{doing}: {explained(error)[: outbox.MAX_REASON_CHARS]}")

    def send(self) -> None:
        seal.seal(self.ledger, ["submissions"])
        for item in self._unfinished():
            if item.submission.id not in self._tried and (claimed := self._claim(item)):
                self._tried.add(item.submission.id)
                self._send(claimed)
        self._expire()

    def _unfinished(self) -> list[OutboxItem]:
        with self.ledger.read() as session:
            return outbox.items(session, Submission.venue == self.venue.name, UNFINISHED)

    def _expire(self) -> None:
        with self.ledger.write() as session:
            expire(session, self.venue.name, self.clock.now(), submit=self.submit)

    def _claim(self, item: OutboxItem) -> OutboxItem | None:
        """Marks a submission as `sending` and returns it, or returns None if it may not go now.

        The mark is committed before the request leaves, and only one worker can write it.
        """
        submission = item.submission
        now = self.clock.now()
        allowed = self.submit or submission.kind == "dry run"
        due = item.since + retry_delay(item.tries) <= now < submission.deadline
        if not (item.is_unsent and allowed and due):
            return None
        with self.ledger.write() as session:
            first = outbox.by_key(session, submission.follows) if submission.follows else None
            if first and first.status != "accepted":
                return None
            if outbox.barred(session):
                return None
            if not seal.hash_covering(session, "submissions", submission.id):
                return None
            return outbox.record(session, item, SendResult("sending", final=False), now)

    def _send(self, item: OutboxItem) -> None:
        try:
            outcome = self.venue.send(item.submission)
        except SourceError as error:
            self.record(item, self._outcome_of(error))
            self._heed(error)
        else:
            self.record(item, outcome)

    def _outcome_of(self, error: SourceError) -> SendResult:
        if self.venue.is_passing(error):
            return SendResult("refused", explained(error), final=False)
        if error.status and 400 <= error.status < 500 and error.status != 408:
            return SendResult("refused", explained(error))
        return SendResult("unknown", explained(error), final=False)

    def record(self, item: OutboxItem, outcome: SendResult) -> None:
        def write() -> None:
            with self.ledger.write() as session:
                outbox.record(session, item, outcome, self.clock.now())

        patiently(write)

    def _heed(self, error: SourceError) -> None:
        """Sleeps if the venue asks for a short wait. Raises if it asks for a long or second one."""
        if error.status != 429 and error.retry_after is None:
            return
        seconds = 1.0 if error.retry_after is None else error.retry_after
        if self._has_waited or seconds > LONGEST_WAIT_SECONDS:
            raise error
        self._has_waited = True
        time.sleep(seconds)
