"""Answers the open questions of Metaculus's tournaments, and records those missed or scored.

An open question is stored as an `AwaitedQuestion` until its forecast is in the outbox.
"""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from sqlmodel import Session, col, delete, select

from modelrank.config.secrets import redact
from modelrank.config.venues import MetaculusSettings
from modelrank.display.formats import percent
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.pool import entrant_named
from modelrank.entrants.question import ID, Question
from modelrank.feeds.http import SourceError
from modelrank.forms.binary import Forecasts
from modelrank.forms.quantity import Percentiles
from modelrank.ledger import backoffs, meta
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.venues import AwaitedQuestion, Receipt, Submission
from modelrank.router import spend
from modelrank.router.budget import OverBudget
from modelrank.router.router import Router
from modelrank.venues import outbox, payloads
from modelrank.venues.delivery import Delivery, retry_delay
from modelrank.venues.metaculus import PAGE, RESHAPED, Metaculus, signature
from modelrank.venues.outbox import SendResult
from modelrank.venues.payloads import Axis
from modelrank.venues.posts import Posted, questions_in

AT_ONCE = 4
# One round of answering starts no new question after this long, so that the next round finds
# briefly open questions in time.
LONGEST_SECONDS = 600
REVIEW = "venue:metaculus:review"
REVIEW_EVERY = timedelta(hours=1)
# If Metaculus lists a question as open, but it has closed by our clock, we allow this long to
# answer it.
GRACE = timedelta(minutes=10)
BEGAN = "metaculus began"  # the key in `meta` of the first review's time
UNANSWERED = "it closed before it was answered"
# Once a question has failed this many times, which takes hours, it is given up at the next failure
# that costs money.
MAX_FAILURES = 12
# The tournaments' rules require a comment, even if the question has closed since the forecast.
COMMENT_WITHIN = timedelta(days=7)


def give_up(session: Session, entrant: str, now: datetime) -> None:
    """Records as missed the questions that closed while they waited for an answer."""
    outbox.hold(session)
    for row in session.exec(select(AwaitedQuestion).where(AwaitedQuestion.deadline <= now)).all():
        _record_missed(session, row, entrant, now)


def _record_missed(session: Session, row: AwaitedQuestion, entrant: str, now: datetime) -> None:
    forecast = _forecast_for(session, row, entrant, now)
    _settle(session, forecast, SendResult("missed", row.reason or UNANSWERED))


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
            return _answer(self.router, self.own.entrant, posted, row)

        threads = ThreadPoolExecutor(AT_ONCE)
        try:
            for future in as_completed([threads.submit(work, *pair) for pair in due]):
                if fault := future.result():
                    self.delivery.faults.append(f"a question waits: {fault}")
                self.delivery.send()
        finally:
            threads.shutdown(cancel_futures=True)

    def _awaited(self, session: Session, posted: Posted) -> AwaitedQuestion | None:
        """Stores a question as awaiting an answer, and returns its row if it is to be asked now."""
        now = self.router.clock.now()
        row = _row(session, posted)
        row.deadline = posted.closes_at if posted.closes_at > now else now + GRACE
        forecast = _forecast_for(session, row, self.own.entrant, now)
        if outbox.by_key(session, forecast.key):
            return None
        if posted.is_forecast:
            _settle(session, forecast, SendResult("skipped", "the account has forecast it already"))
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

        Posts are fetched by id and not by tournament, since Metaculus reuses a name such as
        "minibench" for each new tournament.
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
        """Returns the questions in these posts. A part that cannot be read is noted as a fault."""
        found: list[Posted] = []
        with self.delivery.noting(doing):
            for reply in replies:
                with self.delivery.noting(f"{doing}, a post"):
                    found += questions_in(reply, self.delivery.noting)
        return found


def _row(session: Session, posted: Posted) -> AwaitedQuestion:
    """Returns the question's stored row, or a new row that is not yet added to the session."""
    new = AwaitedQuestion(subject=posted.subject, title=posted.title, deadline=posted.closes_at)
    return session.get(AwaitedQuestion, posted.subject) or new


def _answer(router: Router, entrant: str, posted: Posted, awaited: AwaitedQuestion) -> str | None:
    """Asks the entrant one question, and adds its forecast and a comment to the outbox.

    Returns the reason if the question must be tried again. Returns None if it was answered, or was
    given up and recorded as missed.
    """
    began = router.clock.now()
    try:
        question, axis = posted.asked()
        # A stored reply names options by position, so its key includes a digest of the options.
        key = f"metaculus/{posted.id}/{entrant}/{posted.shape}"
        attempt = Attempt(router, key, "venue", deadline=awaited.deadline)
        given = entrant_named(router.settings, entrant).answer(question.brief(router), attempt)
    except (SourceError, OverBudget) as error:
        with router.ledger.write() as session:
            _note(session, posted.subject, str(error))
        return str(error)
    now = router.clock.now()
    reason = f"{entrant} gave no forecast: {given.error or 'it passed'}"
    with router.ledger.write() as session:
        forecast = _forecast_for(session, awaited, entrant, now)
        if given.value is not None:
            field, said, reasons = _as_posted(question, axis, given.value)
            forecast.body = {"question": posted.id, **field}
            forecast.detail = {"post": posted.post, "question": posted.id, "said": said}
            if axis or question.options:
                forecast.detail["shape"] = posted.shape
            _settle(session, forecast)
            outbox.add(session, _comment(forecast, reasons))
            return None
        calls = session.exec(select(Call).where(spend.under(key), Call.time >= began)).all()
        failed = [call for call in calls if call.status == "error"]
        too_expensive = awaited.failures >= MAX_FAILURES and any(map(spend.is_billed, failed))
        if too_expensive or given.status not in ("error", "unasked"):
            _settle(session, forecast, SendResult("missed", reason))
            return None
        row = _note(session, posted.subject, reason)
        # A model that is paused or backing off was not called. That counts as no failure, so the
        # model is asked as soon as it is back.
        if row and failed:
            row.failures += 1
            row.failed_at = now
        return reason


def _forecast_for(
    session: Session, awaited: AwaitedQuestion, entrant: str, now: datetime
) -> Submission:
    """Returns a new forecast submission for a question, with no body yet.

    Its key is always the same, so that a question gets one forecast. The key changes only after a
    forecast was skipped because the question's options or range had changed.
    """
    skipped = outbox.items(
        session, Submission.subject == awaited.subject, Receipt.reason == RESHAPED
    )
    number = f"/{len(skipped) + 1}" if skipped else ""
    return Submission(
        time=now,
        key=f"{awaited.subject}/forecast{number}",
        venue=Metaculus.name,
        kind="forecast",
        subject=awaited.subject,
        title=awaited.title,
        entrant=entrant,
        deadline=awaited.deadline,
    )


def _settle(session: Session, forecast: Submission, outcome: SendResult | None = None) -> None:
    """Adds a forecast to the outbox, and removes its question from those awaiting an answer."""
    outbox.add(session, forecast, outcome)
    session.exec(delete(AwaitedQuestion).where(col(AwaitedQuestion.subject) == forecast.subject))


def _note(session: Session, subject: str, reason: str) -> AwaitedQuestion | None:
    outbox.hold(session)
    if row := session.get(AwaitedQuestion, subject):
        row.reason = redact(reason)[: outbox.MAX_REASON_CHARS]
    return row


def _as_posted(
    question: Question, axis: Axis | None, value: Forecasts | Percentiles
) -> tuple[dict[str, Any], str, list[str]]:
    """Returns an answer's field in the request, its summary in words, and the model's reasons."""
    if isinstance(value, Percentiles):
        assert axis and question.scale
        written = question.scale.written
        said = ", ".join(f"{level:.0%}: {written(x)}" for level, x in value.values.items())
        return {"continuous_cdf": payloads.continuous_cdf(value.values, axis)}, said, [value.reason]
    reasons = list(dict.fromkeys(value.reasons.values()))
    if not question.options:
        chance = payloads.probability_yes(value.probabilities[ID])
        return {"probability_yes": chance}, percent(chance), reasons
    chances = payloads.per_category({x: value.probabilities[x] for x in question.options})
    said = ", ".join(f"{option}: {percent(chance)}" for option, chance in chances.items())
    return {"probability_yes_per_category": chances}, said, reasons


def _comment(forecast: Submission, reasons: list[str]) -> Submission:
    detail = forecast.detail
    parts = [forecast.title, detail["said"], *reasons, signature(detail["question"])]
    text = "\n\n".join(filter(None, parts)).replace("\x00", "").encode(errors="replace").decode()
    return Submission(
        time=forecast.time,
        key=forecast.key.replace("/forecast", "/comment"),
        venue=forecast.venue,
        kind="comment",
        subject=forecast.subject,
        title=forecast.title,
        entrant=forecast.entrant,
        deadline=forecast.deadline + COMMENT_WITHIN,
        follows=forecast.key,
        body={
            "on_post": detail["post"],
            "text": text,
            "is_private": True,
            "included_forecast": True,
        },
        detail={"post": detail["post"], "question": detail["question"]},
    )
