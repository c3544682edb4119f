"""Keeps the timetable, which stores when each strategy and job is next due.

Each task has only one next time, so however long the fleet was down, it is due just once.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from sqlmodel import Session, col, select, update

from modelrank.config.schedule import interval, next_time
from modelrank.fleet.live.loading import FleetSetup
from modelrank.ledger.database import lock
from modelrank.ledger.tables.timetable import Turn


def sync(session: Session, setup: FleetSetup, now: datetime) -> None:
    """Adds new tasks to the timetable, reschedules changed ones, and drops those that are gone.

    A new job is due at once, unless it runs at set times and takes no part in `run --once`.
    """
    lock(session, "timetable")
    wanted = {f"wakeup/{name}": schedule for name, schedule in setup.strategies.items()}
    wanted |= {f"job/{name}": job.schedule for name, job in setup.jobs.items()}
    for turn in session.exec(select(Turn)).all():
        schedule = wanted.pop(turn.task, None)
        if schedule is None:
            session.delete(turn)
        elif schedule != turn.schedule:
            turn.schedule, turn.due_at = schedule, next_time(schedule, turn.task, now)
    for task, schedule in wanted.items():
        due_at = _first_time(setup, task, schedule, now)
        session.add(Turn(task=task, schedule=schedule, due_at=due_at))


def restart(session: Session, setup: FleetSetup, now: datetime) -> None:
    """Schedules every task as if it were new."""
    lock(session, "timetable")
    for turn in session.exec(select(Turn)):
        first = _first_time(setup, turn.task, turn.schedule, now)
        # A task is queued only once for each due time. This time may have been used while the clock
        # was ahead, so it is shifted by a millisecond.
        turn.due_at = first if first == now else first + timedelta(milliseconds=1)


def _first_time(setup: FleetSetup, task: str, schedule: str, now: datetime) -> datetime:
    job = setup.jobs.get(task.removeprefix("job/"))
    at_once = job and (interval(schedule) or job.once != "never")
    return now if at_once else next_time(schedule, task, now)


def is_kept(session: Session) -> bool:
    """Returns whether a timetable exists, which is false if the fleet only ran with `--once`."""
    return session.exec(select(Turn.task).limit(1)).first() is not None


def due(session: Session, now: datetime) -> dict[str, datetime]:
    """Returns the time of each task that is due, the longest overdue first."""
    query = select(Turn.task, Turn.due_at).where(Turn.due_at <= now).order_by(col(Turn.due_at))
    return dict(session.exec(query).all())


def advance(session: Session, taken: Collection[str], now: datetime) -> None:
    """Sets the next time of each task in `taken`.

    With an interval schedule, that is at least half an interval away, even if this turn was late.
    """
    lock(session, "timetable")
    for turn in session.exec(select(Turn).where(Turn.due_at <= now)).all():
        if turn.task in taken:
            rest = (interval(turn.schedule) or timedelta()) / 2
            turn.due_at = next_time(turn.schedule, turn.task, now + rest)


def bring_forward(session: Session, task: str, time: datetime) -> None:
    lock(session, "timetable")
    later = update(Turn).where(col(Turn.task) == task, col(Turn.due_at) > time)
    session.exec(later.values(due_at=time))
