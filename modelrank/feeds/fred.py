"""Reads economic data from FRED, and from ALFRED, its archive of earlier versions.

A *vintage* is a series as it stood on one day, before later revisions. With a key the API is used,
and without one the CSV downloads.
"""

import csv
import re
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Annotated, Literal

from dateutil.relativedelta import relativedelta
from dateutil.rrule import DAILY, FR, MO, TH, TU, WE, rrule
from pydantic import BeforeValidator, Field

from modelrank.config.clock import DAY
from modelrank.config.secrets import excerpt, secret
from modelrank.config.settings import Settings
from modelrank.feeds import measures
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.public import Feed, Reply

TARGET_SERIES = "DFEDTARU"
SERIES_PAGES = "https://fred.stlouisfed.org/series"
KEY_PAGE = "https://fred.stlouisfed.org/docs/api/api_key.html"
STALL_REST_SECONDS = 600
History = dict[date, float]
"""A series' values by date, oldest first. Dates without a value are left out.

A month, a quarter or a year is dated by its first day, and a week by its last.
"""


class _Row(Reply):
    day: date = Field(alias="date")
    value: Annotated[float | None, BeforeValidator(lambda v: None if v in (".", "") else v)]
    realtime_start: date | None = None


class _Page(Reply):
    observations: list[_Row]


@dataclass(frozen=True)
class Release:
    """The first published value for a period.

    `vintage` holds that value and the 13 months before it, as they stood on the day `released`.
    """

    period: date
    released: date
    vintage: Mapping[date, float]

    @property
    def value(self) -> float:
        return self.vintage[self.period]

    def measured(self, measure: str, months: int = 1) -> float:
        """Returns the value's "level", "change", "percent" change or "yearly" percent change.

        `months` is the length of one period. The earlier value is taken as it stood at this
        release, since its own first release would lack any revision made in between.
        """
        figures = measures.measured(self.vintage, measure, months)
        if self.period not in figures:
            raise SourceError(f"the earlier value was missing or zero on {self.released}")
        return figures[self.period]


@dataclass(frozen=True)
class RateDecision:
    """The top of the federal funds target range, in percent, around one FOMC meeting."""

    day: date
    previous_upper: float
    upper: float

    @property
    def change_bp(self) -> int:
        return round(100 * (self.upper - self.previous_upper))

    @property
    def action(self) -> Literal["cut", "hold", "hike"]:
        return "hike" if self.change_bp > 0 else "cut" if self.change_bp < 0 else "hold"


class Fred(Feed):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        service = settings.sources.fred
        self._key_variable = service.api_key_env
        self._key = secret(service.api_key_env)
        self._api = self.connect(service, "https://api.stlouisfed.org", per_second=2)
        self._graph = self.connect(service, "https://fred.stlouisfed.org", per_second=2)
        self._archive = self.connect(service, "https://alfred.stlouisfed.org", per_second=2)

    def history(self, series: str, start: date | None = None, end: date | None = None) -> History:
        """Returns a series' values with all revisions up to today."""
        if self._key:
            return _values(self._observations(series, start, end), start, end)
        content = self._keyless(self._graph, "fredgraph", _given(id=series, cosd=start, coed=end))
        return _values(_csv_rows(content, re.escape(series)), start, end)

    def vintage(
        self, series: str, on: date, start: date | None = None, end: date | None = None
    ) -> History:
        """Returns a series' values as they stood at the end of the day `on`."""
        if self._key:
            rows = self._observations(series, start, end, realtime_start=on, realtime_end=on)
            return _values(rows, start, end)
        query = _given(id=series, vintage_date=on, cosd=start, coed=end)
        content = self._keyless(self._archive, "alfredgraph", query)
        # The column's heading must end in a date. One without it holds today's revised figures,
        # which must not pass for old ones.
        return _values(_csv_rows(content, rf"{re.escape(series)}_\d{{8}}"), start, end)

    def first_release(self, series: str, period: date, now: datetime) -> Release | None:
        """Returns a period's value as first published, or None if it is not yet published."""
        start = period - relativedelta(months=13)
        today = st_louis_day(now)
        latest = self.vintage(series, today, start, period) if period <= today else {}
        if period not in latest:
            return None
        released = self._release_day(series, period, min(latest), today)
        vintage = self.vintage(series, released, start, period)
        if period not in vintage:
            raise SourceError(f"the vintage of {released} has no value for {period}")
        return Release(period, released, vintage)

    def decision(self, day: date) -> RateDecision | None:
        """Returns the decision of the Fed meeting that ended on `day`, or None if not yet out."""
        return decision_in(self.history(TARGET_SERIES, day - 30 * DAY), day)

    def _release_day(self, series: str, period: date, start: date, today: date) -> date:
        if self._key:
            window = {"realtime_start": period, "realtime_end": date.max, "output_type": 4}
            for row in self._observations(series, period, period, **window):
                if row.day == period and row.realtime_start:
                    return row.realtime_start
            raise SourceError(f"{series} has no first release for {period}")
        days = [period + n * DAY for n in range((today - period).days)]
        before = bisect_left(days, True, key=lambda day: self._is_out(series, start, period, day))
        return period + before * DAY

    def _is_out(self, series: str, start: date, period: date, on: date) -> bool:
        """Returns whether the value for `period` had been published by the day `on`.

        An empty reply raises an error. If it were read as "not yet", a later revision could be
        mistaken for the first release.
        """
        vintage = self.vintage(series, on, start, period)
        if not vintage and start < period:
            raise SourceError(f"the vintage of {on} holds no values")
        return period in vintage

    def _observations(
        self, series: str, start: date | None, end: date | None, **more: object
    ) -> list[_Row]:
        query = _given(series_id=series, observation_start=start, observation_end=end, **more)
        query |= _given(file_type="json", api_key=self._key)
        try:
            return _Page.read(self._api.json("/fred/series/observations", query)).observations
        except SourceError as error:
            # FRED answers a wrong key as it does a wrong series, with 400.
            if error.status == 400 and "api_key" in error.said:
                raise SourceError(f"FRED refuses the key in {self._key_variable}", 401) from None
            raise

    def _keyless(self, client: Client, name: str, query: Mapping[str, str]) -> bytes:
        """Downloads a CSV file, which needs no key.

        If FRED stalls or refuses, it would do so again, so the error asks for a long wait.
        """
        try:
            return client.content(f"/graph/{name}.csv", query)
        except SourceError as error:
            if not (error.sent and (error.timed_out or error.status in (403, 504))):
                raise
            message = (
                f"FRED often stalls or refuses without a key ({error.reason}). "
                f"Set {self._key_variable} to a free one from {KEY_PAGE}"
            )
            raise SourceError(
                message, error.status, STALL_REST_SECONDS, reason=error.reason
            ) from None


def decision_in(target: Mapping[date, float], day: date) -> RateDecision | None:
    """Returns the rate decision made on `day`, read from the target rate's daily values.

    It returns None if the values do not show the decision yet. A change takes effect on the next
    working day, so the rate counts as unchanged only after two weekdays.
    """
    weekdays = rrule(DAILY, day + DAY, count=2, byweekday=(MO, TU, WE, TH, FR))
    before = target.get(day - DAY)
    last = weekdays[1].date()
    if before is None:
        return None
    moved = [value for when, value in target.items() if day <= when <= last and value != before]
    if not moved and last not in target:
        return None
    return RateDecision(day, before, moved[0] if moved else before)


def st_louis_day(now: datetime) -> date:
    """Returns today's date, but never ahead of FRED's own, since FRED refuses a future date."""
    return (now - timedelta(hours=6)).date()


def _given(**values: object) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value is not None}


def _csv_rows(content: bytes, column: str) -> list[_Row]:
    header, *lines = content.decode("utf-8-sig", errors="replace").splitlines() or [""]
    if not re.fullmatch(f"(observation_date|DATE),{column}", header, re.IGNORECASE):
        raise SourceError(f"not the series' CSV: {excerpt(content)}")
    try:
        return [_Row.read(row) for row in csv.DictReader(lines, ("date", "value"), restval="?")]
    except csv.Error as error:
        raise SourceError(f"not the series' CSV: {error}") from None


def _values(rows: list[_Row], start: date | None, end: date | None) -> History:
    return {
        row.day: row.value
        for row in sorted(rows, key=lambda row: row.day)
        if row.value is not None and (start or date.min) <= row.day <= (end or date.max)
    }
