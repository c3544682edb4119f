"""Fetches FRED's data series as evidence, and caches a new version each time that one changes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from itertools import pairwise
from statistics import median_low

from sqlmodel import Session, col, select

from modelrank.config.settings import Settings
from modelrank.evidence.cache import Item, digest
from modelrank.evidence.fetching import NO_LIMIT, Download
from modelrank.feeds.fred import SERIES_PAGES, Fred, History
from modelrank.feeds.http import SourceError
from modelrank.ledger.tables.evidence import CachedSeries
from modelrank.strategies.algorithm import Rung

SPAN = timedelta(days=3653)
KEPT_VALUES = 260
SHOWN_VALUES = 13


@dataclass(frozen=True)
class DataSeries:
    id: str
    values: Mapping[date, float]
    first_seen: datetime

    def item(self) -> Item:
        latest = list(self.values.items())[-SHOWN_VALUES:]
        text = ", ".join(f"{day}: {value:.10g}" for day, value in latest)
        title = f"Latest values of {self.id}, by {self._dated_by()}"
        url = f"{SERIES_PAGES}/{self.id}"
        return Item(title, "FRED", url, self.first_seen, text, self.first_seen, dated=False)

    def _dated_by(self) -> str:
        """Returns what the series' dates stand for, which only their spacing shows."""
        if all(day.day == 1 for day in self.values):
            return "start of period"
        gaps = [(later - earlier).days for earlier, later in pairwise(self.values)]
        return "end of week" if gaps and median_low(gaps) in (7, 14) else "day"


def series_behind(rung: Rung | None) -> str | None:
    """Returns the id of the FRED series on which a generated market resolves, or None."""
    return rung.subject if rung and rung.resolver == "fred" else None


def reachable(settings: Settings) -> bool:
    return settings.sources.fred.address(SERIES_PAGES, offline=settings.offline) is not None


def series_downloads(settings: Settings, ids: Iterable[str], now: datetime) -> list[Download]:
    rate = (SERIES_PAGES, 2.0) if settings.sources.fred.url is None else NO_LIMIT
    return [
        Download(
            f"series {series}",
            digest("series", series),
            settings.evidence.feed_cache_minutes,
            partial(_fetch, settings, series, now),
            partial(_store, series),
            rate,
        )
        for series in ids
        if reachable(settings)
    ]


def series_at(session: Session, ids: Iterable[str], now: datetime) -> list[DataSeries]:
    """Returns each of these series as it was cached at `now`, skipping those not yet cached."""
    return [
        DataSeries(
            row.series,
            {date.fromisoformat(day): value for day, value in sorted(row.observations.items())},
            row.first_seen_at,
        )
        for series in ids
        if (row := _latest(session, series, now))
    ]


def _latest(session: Session, series: str, now: datetime) -> CachedSeries | None:
    seen = col(CachedSeries.first_seen_at)
    query = select(CachedSeries).where(CachedSeries.series == series, seen <= now)
    return session.exec(query.order_by(seen.desc()).limit(1)).first()


def _fetch(settings: Settings, series: str, now: datetime) -> History:
    with Fred(settings) as fred:
        history = fred.history(series, (now - SPAN).date())
    if not history:
        raise SourceError(f"{series} has no recent values", 404)
    return history


def _store(series: str, session: Session, history: History, now: datetime) -> dict[str, int]:
    values = {day.isoformat(): value for day, value in list(history.items())[-KEPT_VALUES:]}
    last = _latest(session, series, now)
    # An old value that merely drops out of the kept range does not make a new version.
    if last and values.items() <= last.observations.items():
        last.last_seen_at = now
    else:
        seen = {"first_seen_at": now, "last_seen_at": now}
        session.merge(CachedSeries(series=series, observations=values, **seen))
    return {}
