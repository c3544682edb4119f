"""Putting one Metaculus question to the entrant, and its answer into the outbox."""

from datetime import datetime, timedelta
from typing import Any

from sqlmodel import Session, col, delete, select

from modelrank.config.secrets import redact
from modelrank.display.formats import percent
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.pool import entrant_named
from modelrank.entrants.question import ID, Question
from modelrank.feeds.http import SourceError
from modelrank.forms.binary import Forecasts
from modelrank.forms.quantity import Percentiles
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.venues import AwaitedQuestion, Receipt, Submission
from modelrank.router import spend
from modelrank.router.budget import OverBudget
from modelrank.router.router import Router
from modelrank.venues import outbox, payloads
from modelrank.venues.metaculus import RESHAPED, Metaculus, signature
from modelrank.venues.outbox import SendResult
from modelrank.venues.payloads import Axis
from modelrank.venues.posts import Posted

# Once a question has failed this many times, which takes hours, it is given up at the next failure
# that costs money.
MAX_FAILURES = 12
# The tournaments' rules require a comment, even if the question has closed since the forecast.
COMMENT_WITHIN = timedelta(days=7)


def answer(router: Router, entrant: str, posted: Posted, awaited: AwaitedQuestion) -> str | None:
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
        forecast = forecast_for(session, awaited, entrant, now)
        if given.value is not None:
            field, said, reasons = _as_posted(question, axis, given.value)
            forecast.body = {"question": posted.id, **field}
            forecast.detail = {"post": posted.post, "question": posted.id, "said": said}
            if axis or question.options:
                forecast.detail["shape"] = posted.shape
            settle(session, forecast)
            outbox.add(session, _comment(forecast, reasons))
            return None
        calls = session.exec(select(Call).where(spend.under(key), Call.time >= began)).all()
        failed = [call for call in calls if call.status == "error"]
        too_expensive = awaited.failures >= MAX_FAILURES and any(map(spend.is_billed, failed))
        if too_expensive or given.status not in ("error", "unasked"):
            settle(session, forecast, SendResult("missed", reason))
            return None
        row = _note(session, posted.subject, reason)
        # A model that is paused or backing off was not called. That counts as no failure, so the
        # model is asked as soon as it is back.
        if row and failed:
            row.failures += 1
            row.failed_at = now
        return reason


def forecast_for(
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


def settle(session: Session, forecast: Submission, outcome: SendResult | None = None) -> None:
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
    """Returns an answer as Metaculus's request field, as words for the comment, and as reasons."""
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
