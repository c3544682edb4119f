"""The settings for a model's release date and training cutoff, which bound what it can know."""

import calendar
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Annotated

from pydantic import BeforeValidator, ValidationInfo, field_validator

from modelrank.config.clock import SystemClock
from modelrank.config.section import Section

# Makers state the end of their training data loosely, so a model may know a little more.
AFTER_CUTOFF = timedelta(days=30)
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y")
_MONTHS = ("%Y-%m", "%Y/%m", "%B %Y", "%b %Y")


def _day(given: object) -> date:
    """Reads a date in any usual spelling. A month without a day is read as its last day."""
    if isinstance(given, date):
        return given.date() if isinstance(given, datetime) else given
    for form in (*_DAYS, *_MONTHS):
        with suppress(ValueError):
            day = datetime.strptime(str(given).strip(), form).replace(tzinfo=UTC).date()
            last = calendar.monthrange(day.year, day.month)[1]
            return day.replace(day=last) if form in _MONTHS else day
    wanted = 'a day, such as 2025-03-14, or a month in quotes, such as "2025-03"'
    raise ValueError(f"must be {wanted}, not {given!r:.40}.")


def _past_day(given: object) -> date:
    day, now = _day(given), SystemClock().now()
    if day > max(now.date(), now.astimezone().date()):
        raise ValueError(f"is in the future: {day}. Give a day that has come.")
    return day


PastDay = Annotated[date, BeforeValidator(_past_day)]


class Dated(Section):
    released: PastDay | None = None
    """The day on which the model or bot came out, such as 2025-03-14. This or `cutoff` gives its
    [clean date](catching-up.md#clean-dates), the first day of which it can know nothing. An entrant
    made of `models` takes its dates from them.
    """
    cutoff: PastDay | None = None
    """The end of the model's training data: a day, or a month such as `"2025-01"`. If its maker
    gives two dates, use the later.
    """

    @field_validator("cutoff")
    @classmethod
    def _precedes_the_release(cls, cutoff: date | None, info: ValidationInfo) -> date | None:
        released = info.data.get("released")
        if released and cutoff and cutoff > released:
            raise ValueError(f"is {cutoff}, after the release on {released}. Correct one of them.")
        return cutoff

    @property
    def stated_clean_date(self) -> date | None:
        """Returns the first day that the model's training cannot cover, or None if no date is set.

        That is the earlier of its release and 30 days after its training cutoff.
        """
        after_cutoff = self.cutoff and self.cutoff + AFTER_CUTOFF
        return min(filter(None, [self.released, after_cutoff]), default=None)
