"""One pass over Metaculus's tournaments: what is open, what was missed, and what was scored."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from sqlmodel import Session, select

from modelrank.config.venues import MetaculusSettings
from modelrank.ledger import backoffs, meta
from modelrank.ledger.tables.venues import AwaitedQuestion, Receipt, Submission
from modelrank.router.router import Router
from modelrank.venues import outbox
from modelrank.venues.answering import answer, forecast_for, settle
from modelrank.venues.delivery import Delivery, retry_delay
from modelrank.venues.metaculus import PAGE, Metaculus
from modelrank.venues.outbox import SendResult
from modelrank.venues.posts import Posted, UnparsedQuestion

AT_ONCE = 4
# A pass starts no question after this long, so that the next pass finds short-lived ones in time.
LONGEST_SECONDS = 600
REVIEW = "venue:metaculus:review"
REVIEW_EVERY = timedelta(hours=1)
# A question that the venue lists as open, but that has closed by our clock, gets this much time.
GRACE = timedelta(minutes=10)
BEGAN = "metaculus began"  # the key in `meta` of the first review's time
UNANSWERED = "it closed before it was answered"


def give_up(session: Session, entrant: str, now: datetime) -> None:
    """Record the questions that closed while they waited for an answer."""
    outbox.hold(session)
    for row in session.exec(select(AwaitedQuestion).where(AwaitedQuestion.deadline <= now)).all():
        _record_missed(session, row, entrant, now)


def _record_missed(session: Session, row: AwaitedQuestion, entrant: str, now: datetime) -> None:
    settle(
        session,
        forecast_for(session, row, entrant, now),
        SendResult("missed", row.reason or UNANSWERED),
    )


@dataclass(frozen=True)
class Tournaments:
    router: Router
    own: MetaculusSettings
    venue: Metaculus
    delivery: Delivery

    def answer_open(self) -> None:
        """Answers the open questions, those that close soonest first, sending each when ready."""
        found = {x.id: x for x in self._listed("open") if x.state.status == "open"}
        with self.router.ledger.write() as session:
            outbox.hold(session)
            rows = [(x, self._awaited(session, x)) for x in found.values()]
        due = sorted(((x, row) for x, row in rows if row), key=lambda pair: pair[1].deadline)
        ends = time.monotonic() + LONGEST_SECONDS

        def work(posted: Posted, row: AwaitedQuestion) -> str | None:
            if time.monotonic() > ends or self.router.clock.now() >= row.deadline:
                return None
            return answer(self.router, self.own.entrant, posted, row)

        threads = ThreadPoolExecutor(AT_ONCE)
        try:
            for future in as_completed([threads.submit(work, *pair) for pair in due]):
                if fault := future.result():
                    self.delivery.faults.append(f"a question waits: {fault}")
                self.delivery.send()
        finally:
            threads.shutdown(cancel_futures=True)

    def _awaited(self, session: Session, posted: Posted) -> AwaitedQuestion | None:
        """Records that a question awaits an answer, and returns its row if it should be
        asked now.
        """
        now = self.router.clock.now()
        row = _row(session, posted)
        row.deadline = posted.closes_at if posted.closes_at > now else now + GRACE
        forecast = forecast_for(session, row, self.own.entrant, now)
        if outbox.by_key(session, forecast.key):
            return None
        if posted.is_forecast:
            settle(session, forecast, SendResult("skipped", "the account has forecast it already"))
            return None
        session.add(row)
        return None if row.failed_at and now < row.failed_at + retry_delay(row.failures) else row

    def review(self, *, due: bool) -> None:
        """Records missed questions and reads new scores, once an hour or at once if `due`."""
        now = self.router.clock.now()
        with self.router.ledger.write() as session:
            if backoffs.in_force(session, [REVIEW], now) and not due:
                return
            backoffs.begin(session, REVIEW, now + REVIEW_EVERY)
            began = meta.get(session, BEGAN) or now.isoformat()
            meta.put(session, BEGAN, began)
        self._note_unseen(datetime.fromisoformat(began))
        self._read_scores()

    def _note_unseen(self, began: datetime) -> None:
        """Records as missed the questions that closed after `began` with no forecast from us."""
        closed = list(self._listed("closed", "resolved", latest=PAGE))
        now = self.router.clock.now()
        with self.router.ledger.write() as session:
            for posted in closed:
                is_over = posted.state.status in ("closed", "resolved")
                if is_over and posted.closes_at > began and not posted.is_forecast:
                    row = _row(session, posted)
                    _record_missed(session, row, self.own.entrant, now)

    def _read_scores(self) -> None:
        """Stores the scores of our forecasts whose questions have resolved.

        Posts are fetched by id, since a name such as "minibench" moves on to the next tournament.
        """
        with self.router.ledger.read() as session:
            sent = outbox.items(
                session, Submission.kind == "forecast", Receipt.status == "accepted"
            )
        unscored = {item.submission.subject: item for item in sent if not item.is_scored}
        ids = sorted({item.submission.detail["post"] for item in unscored.values()})
        for start in range(0, len(ids), PAGE):
            replies = self.venue.posts(ids=ids[start : start + PAGE])
            for posted in self._questions("reading scores", replies):
                resolution = posted.state.resolution
                is_void = resolution in ("annulled", "ambiguous")
                if (posted.scores or is_void) and (item := unscored.get(posted.subject)):
                    reply = {"resolution": resolution, "scores": posted.scores}
                    self.delivery.record(item, SendResult("accepted", reply=reply))

    def _listed(self, *statuses: str, latest: int | None = None) -> Iterator[Posted]:
        order = "-open_time" if latest else "open_time"
        for tournament in self.own.tournaments:
            replies = self.venue.posts(order, tournaments=tournament, statuses=statuses)
            yield from self._questions(f"tournament {tournament}", islice(replies, latest))

    def _questions(self, doing: str, replies: Iterable[Any]) -> list[Posted]:
        """Returns the questions in these posts, noting and skipping any part that
        cannot be read.
        """
        found = []
        with self.delivery.noting(doing):
            for reply in replies:
                with self.delivery.noting(f"{doing}, a post"):
                    for entry in UnparsedQuestion.all_in(reply):
                        with self.delivery.noting(f"post {entry.post}"):
                            found.append(entry.read())
        return found


def _row(session: Session, posted: Posted) -> AwaitedQuestion:
    """Returns the question's stored row, or a new row that is not yet added to the session."""
    new = AwaitedQuestion(subject=posted.subject, title=posted.title, deadline=posted.closes_at)
    return session.get(AwaitedQuestion, posted.subject) or new
