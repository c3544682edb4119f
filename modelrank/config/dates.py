"""The two dates that tell what a model may remember, as a user writes them."""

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
    """A month stands for its last day."""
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
    """The day on which the model or bot came out, such as 2025-03-14. It or `cutoff` gives the
    [clean date](catching-up.md#clean-dates). A recipe takes its models' dates."""
    cutoff: PastDay | None = None
    """The end of its training data: a day, or a month such as `"2025-01"`. Where its maker gives
    two, take the later."""

    @field_validator("cutoff")
    @classmethod
    def _precedes_the_release(cls, cutoff: date | None, info: ValidationInfo) -> date | None:
        released = info.data.get("released")
        if released and cutoff and cutoff > released:
            raise ValueError(f"is {cutoff}, after the release on {released}. Correct one of them.")
        return cutoff

    @property
    def stated_clean_date(self) -> date | None:
        """The first day of which, by these two dates, it can know nothing."""
        after_cutoff = self.cutoff and self.cutoff + AFTER_CUTOFF
        return min(filter(None, [self.released, after_cutoff]), default=None)
