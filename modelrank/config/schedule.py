"""Schedules: "every 6h", or a cron line read in UTC."""

import hashlib
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from modelrank.config.clock import EPOCH

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_INTERVAL = re.compile(
    r"(?:every\s+)?(\d{1,6}(?:\.\d+)?)?\s*"
    r"(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)"
)
_WORDS = {"hourly": "1h", "daily": "1d", "weekly": "1w"}
_ADVICE = 'Try "every 6h" or a cron line.'


def interval(schedule: str) -> timedelta | None:
    """Returns the interval of a schedule such as "every 6h", or None for a cron line."""
    text = schedule.strip().lower()
    found = _INTERVAL.fullmatch(_WORDS.get(text, text))
    return timedelta(seconds=float(found[1] or 1) * _UNITS[found[2][0]]) if found else None


def phase(name: str) -> float:
    """Returns a fraction from 0 to 1 that depends only on `name`.

    Each task is offset by this fraction of its interval, so that equal schedules do not coincide.
    """
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4]) / 2**32


def next_time(schedule: str, name: str, after: datetime) -> datetime:
    """Returns the first time later than `after` at which the task called `name` is due."""
    after = after.astimezone(UTC)
    every = interval(schedule)
    if every is None:
        from croniter import croniter

        return croniter(schedule, after).get_next(datetime)
    origin = EPOCH + timedelta(milliseconds=int(every.total_seconds() * 1000 * phase(name)))
    return origin + ((after - origin) // every + 1) * every


def _checked(schedule: str) -> str:
    every = interval(schedule)
    if every is not None:
        if not timedelta(seconds=1) <= every <= timedelta(days=366):
            raise ValueError(f'"{schedule}" is not between a second and a year. {_ADVICE}')
        return schedule
    if re.fullmatch(r"(every\s+)?[\d.]+", schedule.lower()):
        raise ValueError(f'"{schedule}" has no unit. {_ADVICE}')
    from croniter import croniter

    if len(schedule.split()) != 5 or not croniter.is_valid(schedule, strict=True):
        raise ValueError(f'"{schedule}" is neither an interval nor a cron line. {_ADVICE}')
    return schedule


Schedule = Annotated[
    str, BeforeValidator(lambda value: str(value).strip()), AfterValidator(_checked)
]
