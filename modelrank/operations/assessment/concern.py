"""Defines a concern, which is one trouble with its remedy, and the facts that are searched for
concerns.
"""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property

from sqlmodel import Session, col, select

from modelrank.agents import queue
from modelrank.config.settings import Settings
from modelrank.display.formats import listed
from modelrank.ledger import health
from modelrank.ledger.tables import Strategy, Wakeup
from modelrank.ledger.tables.timetable import Turn
from modelrank.operations.status import Status

NAMES_SHOWN = 5
WARNINGS = "`modelrank logs --warnings` has more."


class Level(StrEnum):
    """How grave a concern is, gravest first. The first three mean that the fleet is not trading."""

    STALLED = "stalled"
    PAUSED = "paused"
    WAITING = "waiting"  # for a spending cap to allow more, which needs no action
    ATTENTION = "attention"
    NOTE = "note"  # shown, but not counted as a trouble or sent to the webhook


@dataclass(frozen=True)
class Concern:
    """One trouble. `key` stays the same while it lasts, and `remedy` names a command or a setting.

    A concern that stops the fleet has a `headline`. Anyone can read it at `/healthz`, so it must
    quote no error message and no name.
    """

    key: str
    cause: str
    remedy: str
    level: Level = Level.ATTENTION
    headline: str = ""

    @property
    def sentence(self) -> str:
        """Returns the cause with a full stop, since it may end in a service's error without one."""
        return self.cause if self.cause.endswith((".", "?", "!")) else f"{self.cause}."

    def __str__(self) -> str:
        return f"{self.sentence} {self.remedy}"


@dataclass(frozen=True)
class FleetFacts:
    """One consistent reading of the ledger. `now` is the real time."""

    session: Session
    settings: Settings
    now: datetime
    status: Status

    @property
    def patience(self) -> timedelta:
        """Returns how long a trouble that may pass by itself is given to do so."""
        return timedelta(minutes=self.settings.operations.stalled_after_minutes)

    @cached_property
    def turns(self) -> dict[str, Turn]:
        """Returns when each strategy and job is next due, by task name. It is empty for a fleet
        that has only run with --once, which keeps no timetable.
        """
        return {turn.task: turn for turn in self.session.exec(select(Turn))}

    @cached_property
    def awake(self) -> list[Strategy]:
        query = select(Strategy).where(col(Strategy.enabled), col(Strategy.paused).is_(False))
        return list(self.session.exec(query.order_by(col(Strategy.id))))

    @cached_property
    def model_driven(self) -> set[str]:
        return {strategy.id for strategy in self.awake if not strategy.algorithmic}

    @cached_property
    def queues(self) -> list[queue.QueueCount]:
        """Returns counts of the markets in the queue of each enabled, unpaused strategy."""
        names = {strategy.id for strategy in self.awake}
        found = queue.tallies(self.session, self.now, self.settings)
        return [tally for tally in found if tally.strategy in names]

    @cached_property
    def busy(self) -> set[str]:
        """Returns the ids of the strategies that have a market due for review."""
        return {tally.strategy for tally in self.queues if tally.place in queue.TIERS}

    @cached_property
    def last_answered(self) -> datetime | None:
        """Returns the start of the latest strategy turn that got an answer, even one that declined
        to forecast. Each status is queried alone, since the index can then answer at once.
        """
        newest = select(Wakeup.time).order_by(col(Wakeup.time).desc()).limit(1)
        queries = [newest.where(Wakeup.status == status) for status in ("forecast", "hold")]
        return max(filter(None, (self.session.exec(x).first() for x in queries)), default=None)

    @cached_property
    def running_since(self) -> datetime | None:
        return health.running_since(self.session, self.now)


Finding = Callable[[FleetFacts], Iterable[Concern]]


def stalled(key: str, headline: str, detail: str, remedy: str) -> Concern:
    """Returns a concern that stops the fleet. `detail` follows the headline in the cause, and
    unlike the headline is not public.
    """
    return Concern(key, f"{headline} {detail}".strip(), remedy, Level.STALLED, headline)


def command(*words: str) -> str:
    return f"`{shlex.join(['modelrank', *words])}`"


def when(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%MZ}"


def some(names: Sequence[str], total: int | None = None) -> str:
    return listed(names, NAMES_SHOWN, total)
