"""Windows: the dated stretches of the record that a board covers."""

from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, select

from modelrank.ledger.tables import Window


@dataclass(frozen=True)
class Span:
    """From `start` up to but not including `end`. None is unbounded."""

    start: datetime | None = None
    end: datetime | None = None
    reason: str | None = None


def all_windows(session: Session) -> list[Window]:
    return list(session.exec(select(Window).order_by(col(Window.start), col(Window.id))))


def span_at(session: Session, time: datetime) -> Span:
    """The window in force at `time`."""
    windows = all_windows(session)
    begun = [window for window in windows if window.start <= time]
    end = next((window.start for window in windows if window.start > time), None)
    return Span(begun[-1].start, end, begun[-1].reason) if begun else Span(end=end)
