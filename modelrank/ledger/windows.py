"""Windows: the dated stretches of the record that a board covers."""

from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, select

from modelrank.config.errors import NotFound
from modelrank.ledger.tables import Window


@dataclass(frozen=True)
class Span:
    """From `start` up to but not including `end`. None is unbounded."""

    start: datetime | None = None
    end: datetime | None = None
    reason: str | None = None
    number: int | None = None


def all_windows(session: Session) -> list[Window]:
    return list(session.exec(select(Window).order_by(col(Window.start), col(Window.id))))


def spans(session: Session) -> list[Span]:
    """Every window, oldest first. Each ends where the next starts."""
    windows = all_windows(session)
    ends = [*(window.start for window in windows[1:]), None]
    return [Span(w.start, end, w.reason, w.id) for w, end in zip(windows, ends, strict=False)]


def span_at(session: Session, time: datetime) -> Span:
    """The window in force at `time`."""
    known = spans(session)
    begun = [span for span in known if span.start and span.start <= time]
    return begun[-1] if begun else Span(end=known[0].start if known else None)


def span_numbered(session: Session, number: int) -> Span:
    known = spans(session)
    for span in known:
        if span.number == number:
            return span
    choices = ", ".join(f"{span.number} (from {span.start:%Y-%m-%d})" for span in known)
    raise NotFound(f"There is no window {number}. This ledger has: {choices or 'none yet'}.")
