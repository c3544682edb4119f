"""The clock from which all code gets the time: the real one, or a virtual one. Times are UTC."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Protocol

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)


class Clock(Protocol):
    def now(self) -> datetime: ...


class SystemClock:
    def now(self) -> datetime:
        return datetime.now(UTC)


@dataclass
class VirtualClock:
    """A clock that stands still until its `time` is set, as in a replay."""

    time: datetime

    def now(self) -> datetime:
        return self.time


def iso(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def midnight(time: datetime) -> datetime:
    """Returns the start of the UTC day that contains `time`."""
    return time.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def start_of(day: date) -> datetime:
    """Returns the moment at which a day begins in UTC."""
    return datetime(day.year, day.month, day.day, tzinfo=UTC)
