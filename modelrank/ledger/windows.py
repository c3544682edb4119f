"""Windows: the periods, each under one set of rules, that a leaderboard covers.

An operator can open a new window. One also opens by itself when a rule changes; see `agents.rules`.
*Panels*, in which all entrants answer the same markets, use no bet sizing and no calibration. So
their scores carry over into a window that changed only those rules.
"""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlmodel import Session, col, select

from modelrank.config.errors import NotFound
from modelrank.ledger.tables import Window

PROMPT = "the prompt"
"""The name of the only rule whose change also restarts the comparison of entrants' skill."""


@dataclass(frozen=True)
class Span:
    """A period that one leaderboard covers (a window), during which the rules stayed the same.

    It runs from `start` up to but not including `end`. None means no bound.
    """

    start: datetime | None = None
    end: datetime | None = None
    reason: str | None = None
    number: int | None = None
    # Entrants' scores on the markets put to them all (panels) may carry over from earlier windows.
    # If so, this is when the first of those windows began.
    panels_from: datetime | None = None

    @property
    def of_panels(self) -> "Span":
        """Returns this span, extended back over the windows whose scores of skill carry over."""
        return replace(self, start=self.panels_from or self.start)


def all_windows(session: Session) -> list[Window]:
    return list(session.exec(select(Window).order_by(col(Window.start), col(Window.id))))


def spans(session: Session) -> list[Span]:
    """Returns the period of every window, oldest first. Each ends where the next starts."""
    windows = all_windows(session)
    ends = [*(window.start for window in windows[1:]), None]
    found: list[Span] = []
    for window, end in zip(windows, ends, strict=False):
        carries_over = found and window.changed and PROMPT not in window.changed
        panels_from = found[-1].of_panels.start if carries_over else None
        found.append(Span(window.start, end, window.reason, window.id, panels_from))
    return found


def span_at(session: Session, time: datetime) -> Span:
    """Returns the scoring period in force at `time`, or the unnumbered one before the first."""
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
