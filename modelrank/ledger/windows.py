"""Windows: the dated stretches of the record that a board covers.

An operator can start one afresh. One also opens by itself when a rule changes; see `agents.rules`.
Panels use no sizing and no calibration, so their scores carry over a change of those alone.
"""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlmodel import Session, col, select

from modelrank.config.errors import NotFound
from modelrank.ledger.tables import Window

PROMPT = "the prompt"
"""The one rule that panels use."""


@dataclass(frozen=True)
class Span:
    """From `start` up to but not including `end`. None is unbounded."""

    start: datetime | None = None
    end: datetime | None = None
    reason: str | None = None
    number: int | None = None
    # If panels' scores carry over from earlier windows, the start of the first of those.
    panels_from: datetime | None = None

    @property
    def of_panels(self) -> "Span":
        """The time whose panels this window's board scores."""
        return replace(self, start=self.panels_from or self.start)


def all_windows(session: Session) -> list[Window]:
    return list(session.exec(select(Window).order_by(col(Window.start), col(Window.id))))


def spans(session: Session) -> list[Span]:
    """Every window, oldest first. Each ends where the next starts."""
    windows = all_windows(session)
    ends = [*(window.start for window in windows[1:]), None]
    found: list[Span] = []
    for window, end in zip(windows, ends, strict=False):
        carries_over = found and window.changed and PROMPT not in window.changed
        panels_from = found[-1].of_panels.start if carries_over else None
        found.append(Span(window.start, end, window.reason, window.id, panels_from))
    return found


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
