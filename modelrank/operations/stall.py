"""Whether work has stopped, judged from the ledger alone, so that any process can tell."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, func, select

from modelrank.config.settings import Settings
from modelrank.ledger import meta
from modelrank.ledger.tables import Health, Wakeup, Window
from modelrank.ledger.tables.timetable import Turn
from modelrank.router import availability

FAILURES_IN_A_ROW = 3
# The most frequent jobs run every minute.
JOB_GAP = timedelta(minutes=2)


def stall(session: Session, settings: Settings, now: datetime) -> str | None:
    """Why work has stopped, in words fit for the public. None if it goes on, or none is due."""
    if meta.get(session, "kind") != "live":
        return None
    limit = now - timedelta(minutes=settings.operations.stalled_after_minutes)
    if reason := _unattended(session, limit):
        return reason
    if meta.is_paused(session):
        return None
    return _failing(session, settings, now, limit) or _idle(session, settings, now)


def _unattended(session: Session, limit: datetime) -> str | None:
    """A fleet that only ever ran with --once has no timetable to fall behind."""
    due = session.exec(select(func.min(Turn.due_at))).one()
    if due is None:
        return None
    if due < limit:
        return f"No worker has taken up the work that was due at {_when(due)}."
    ends = select(func.max(Health.ok_at), func.max(Health.failed_at)).where(Health.kind == "job")
    last = max(filter(None, session.exec(ends).one()), default=None)
    return f"No job has ended since {_when(last)}." if last and last < limit - JOB_GAP else None


def _failing(session: Session, settings: Settings, now: datetime, limit: datetime) -> str | None:
    """Algorithms do not count: they go on while every model is down."""
    by_model = col(Wakeup.model_id).is_not(None)
    failed = select(func.min(Wakeup.time), func.count()).where(by_model, Wakeup.status == "failed")
    if answered := _last_answered(session, by_model):
        failed = failed.where(Wakeup.time > answered)
    since, count = session.exec(failed).one()
    if not count or since >= limit:
        return None
    pool = availability.pool_rows(session, settings)
    all_out = len(availability.absences(session, pool, now)) == len(pool)
    if count >= FAILURES_IN_A_ROW or all_out:
        return f"Every model's wakeup since {_when(since)} has failed."
    return None


def _idle(session: Session, settings: Settings, now: datetime) -> str | None:
    began = session.exec(select(func.min(Window.start))).one()
    resumed = (text := meta.get(session, "resumed")) and datetime.fromisoformat(text)
    times = [time for time in (began, resumed, _last_answered(session)) if time]
    if times and now - max(times) > timedelta(hours=settings.operations.idle_after_hours):
        return f"No strategy has made a forecast or held since {_when(max(times))}."
    return None


def _last_answered(session: Session, *of: ColumnElement[bool]) -> datetime | None:
    """One status at a time, so that the index gives each answer at once."""
    newest = select(Wakeup.time).where(*of).order_by(col(Wakeup.time).desc()).limit(1)
    found = (session.exec(newest.where(Wakeup.status == s)).first() for s in ("forecast", "hold"))
    return max(filter(None, found), default=None)


def _when(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%MZ}"
