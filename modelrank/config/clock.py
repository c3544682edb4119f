"""One clock, in a live and a virtual form. All times are UTC."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Clock(Protocol):
    def now(self) -> datetime: ...


class SystemClock:
    def now(self) -> datetime:
        return datetime.now(UTC)


@dataclass
class VirtualClock:
    """Stands still until its owner moves it."""

    time: datetime

    def now(self) -> datetime:
        return self.time


def iso(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def midnight(time: datetime) -> datetime:
    """The start of the UTC day that holds `time`."""
    return time.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
