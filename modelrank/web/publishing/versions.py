"""Tells whether a page has changed, without rendering it.

A *version* is a digest of the records that a page shows. The kinds of page that multiply over time,
such as those of markets and wakeups, have versions. Any other page is rendered at every
publication, which is slower but never wrong. If you make a versioned page show more, add the new
records to its version here.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from sqlalchemy import Executable, bindparam, func, select
from sqlalchemy.orm import aliased
from sqlmodel import Session, col

from modelrank.config.settings import Settings
from modelrank.leaderboard import snapshots
from modelrank.leaderboard.corrections import read_corrections
from modelrank.leaderboard.totals import MAX_ROWS, Totals, totals_of
from modelrank.ledger import meta, pool, windows
from modelrank.ledger import tables as t
from modelrank.ledger.market_events import load_events
from modelrank.ledger.own_orders import first_order_time
from modelrank.ledger.tables.exclusions import Exclusion
from modelrank.ledger.tables.market_events import EventAnswer, MarketEvent, MarketLeg
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer, PanelSeat
from modelrank.ledger.tables.seal import CostCorrection
from modelrank.ledger.tables.snapshots import StoredSnapshot
from modelrank.router import spend
from modelrank.web.links import name_in
from modelrank.web.queries.records import LISTINGS, Filter, ListKind

_NAME: Any = bindparam("name")
_FACTS: dict[str, Any] = {
    "/downloads/bets.csv": t.Bet,
    "/downloads/forecasts.csv": t.Forecast,
    "/downloads/payouts.csv": t.Payout,
    "/downloads/resolutions.csv": t.Resolution,
}


class Versions:
    def __init__(self, session: Session, settings: Settings, now: datetime, limit: int) -> None:
        self._session = session
        replay_time = meta.replay_time(session)
        self._now = replay_time or now
        self._members = pool.members(session, settings.pool)
        self._totals: dict[tuple[str, Filter], Totals] = {}
        self._subjects: dict[str, object] = {}
        ledger = session.connection().engine.url, replay_time is None
        spans = windows.spans(session), windows.span_at(session, self._now)
        enabled = select(col(t.Strategy.id)).where(col(t.Strategy.enabled))
        counted = self._members, spans, sorted(session.scalars(enabled)), read_corrections(session)
        excluded = session.scalar(select(func.max(Exclusion.id)))
        self.of_site = _digest(
            _code(), settings.model_dump_json(), ledger, counted, excluded, limit
        )
        """A digest of what all pages depend on. When it changes, all are rendered again."""

    def of(self, address: str, links: Sequence[str]) -> str | None:
        """Returns a digest of the records that a page shows, or None if it must always be rendered.

        `links` are the addresses that the page links to. The digest covers each market among them,
        since the page shows that market's question and outcome.
        """
        own = self._own(address)
        if own is None:
            return None
        markets = [name for link in links if (name := name_in("markets", link))]
        return _digest(own, self._subjects_of(markets))

    def _own(self, address: str) -> object:
        """Returns the facts that a page shows, or None if they are not tracked."""
        parts = urlsplit(address)
        if name := name_in("snapshots", parts.path):
            return self._snapshots.get(name)
        if name := name_in("markets", address):
            return self._market(name), self._row(_event_query(), name)
        if name := name_in("events", address):
            found = list(load_events(self._session, [name]))
            return found, [self._market(leg) for event in found for leg in event.states]
        if name := name_in("wakeups", address):
            return self._row(_wakeup_query(), name)
        if listing := LISTINGS.get(parts.path[1:]):
            return self._list(listing, dict(parse_qsl(parts.query)))
        if table := _FACTS.get(address):
            return self._session.execute(select(func.max(table.id), func.count())).one()
        return None

    def _row(self, query: Executable, name: str) -> Any:
        return self._session.connection().execute(query, {"name": name}).first()

    def _market(self, name: str) -> object:
        """Returns the facts that a market's page shows, or None if there is no such market.

        They include today's date until the market ends, since its chart runs up to today.
        """
        row = self._row(_market_query(), name)
        if row is None:
            return None
        ended = row.decided_at is not None or (row.closes_at and row.closes_at <= self._now)
        return row, ended or self._now.date()

    def _list(self, listing: ListKind[Any], query: dict[str, Any]) -> object:
        """Returns values that change whenever a filtered list of records does, or None if too long.

        New forecasts and bets are added only as a strategy's turn (wakeup) finishes, and a finished
        turn never changes. So counting turns and watching the unfinished ones is enough to notice
        them.
        """
        query.pop("after", None)
        window = int(query.pop("window")) if "window" in query else None
        asked = Filter(window=window, all_time=bool(query.pop("all_time", None)), **query)
        selection = listing.select(self._session, self._members, self._now, asked)
        if (listing.name, asked) not in self._totals:
            self._totals[listing.name, asked] = totals_of(self._session, listing.table, selection)
        totals = self._totals[listing.name, asked]
        if totals["rows"] > MAX_ROWS:
            # So long a list has no sums, and only the sums would reveal that a price has moved.
            return None
        if asked.market:
            return totals, self._market(asked.market)
        if listing.table is t.Call:
            return totals, self._session.scalar(select(func.max(CostCorrection.id)))
        whose = selection.strategy, selection.model_id
        unfinished = [
            row
            for row in self._unfinished
            if whose[0] in (None, row.strategy) and whose[1] in (None, row.model_id)
        ]
        return totals, self._wakeups[whose], unfinished

    @cached_property
    def _wakeups(self) -> Counter[tuple[str | None, int | None]]:
        """The number of turns for each pair of strategy and model id, where None means any."""
        whose = col(t.Wakeup.strategy), col(t.Wakeup.model_id)
        counts: Counter[tuple[str | None, int | None]] = Counter()
        query = select(*whose, func.count()).group_by(*whose)
        for strategy, model, count in self._session.execute(query):
            for key in {(strategy, model), (strategy, None), (None, model), (None, None)}:
                counts[key] += count
        return counts

    @cached_property
    def _unfinished(self) -> Sequence[Any]:
        shown = _columns(t.Wakeup, "id strategy model_id status markets")
        query = select(*shown).where(col(t.Wakeup.status).in_(t.UNFINISHED))
        return self._session.execute(query.order_by(col(t.Wakeup.id))).all()

    @cached_property
    def _snapshots(self) -> dict[str, object]:
        rows = self._session.execute(select(*_columns(StoredSnapshot, "time head mark")))
        return {snapshots.address_of(row.time): row for row in rows}

    def _subjects_of(self, markets: Sequence[str]) -> list[object]:
        if unknown := [name for name in markets if name not in self._subjects]:
            rows = self._session.connection().execute(_subject_query(), {"name": unknown})
            self._subjects |= {row.id: repr(row) for row in rows}
        return [self._subjects.get(name) for name in markets]


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@cache
def _code() -> str:
    """Returns a digest of ModelRank's source files and Plotly's version.

    The release number would not do, since it stays the same when a checkout is edited.
    """
    digest = hashlib.sha256(version("plotly").encode())
    for path in sorted(Path(__file__).parents[2].rglob("*")):
        if path.suffix in (".py", ".html", ".css", ".js", ".svg"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _columns(table: Any, names: str) -> list[Any]:
    return [getattr(table, name) for name in names.split()]


def _count(column: Any, value: Any = _NAME) -> Any:
    return select(func.count()).where(column == value).correlate(t.Market).scalar_subquery()


@cache
def _subject_query() -> Executable:
    shown = _columns(t.Market, "id question status outcome resolution_probability manual")
    return select(*shown).where(col(t.Market.id).in_(_NAME))


@cache
def _market_query() -> Executable:
    own = "question description group url price closes_at status outcome decided_at"
    records = t.Quote, t.Forecast, t.Bet, t.Resolution, PanelAnswer, CaughtUpAnswer
    counts = [_count(table.market) for table in records]
    related = _count(aliased(t.Market).group, t.Market.group)
    # Old quotes may be deleted as fast as new ones arrive, so the count alone can miss a change.
    last_quote = select(func.max(t.Quote.id)).where(t.Quote.market == _NAME).scalar_subquery()
    query = select(*_columns(t.Market, own), *counts, related, last_quote, first_order_time(_NAME))
    return query.where(t.Market.id == _NAME)


@cache
def _event_query() -> Executable:
    """Returns a query for what a market's page shows of the larger question that it is part of."""
    answers = select(func.count()).where(col(EventAnswer.event) == MarketEvent.id).scalar_subquery()
    query = select(*_columns(MarketEvent, "id form title stands"), answers).select_from(MarketEvent)
    query = query.join(MarketLeg)
    return query.where(col(MarketLeg.market) == _NAME)


@cache
def _wakeup_query() -> Executable:
    """Returns a query for the facts on the page of a strategy's turn. An unfinished one has no row.

    It covers the costs, and other entrants' answers to the same question, since both can still
    change after the turn has finished.
    """
    figures = func.count(), func.sum(spend.COST), func.max(t.Call.cost_source)
    calls = [select(x).where(t.Call.wakeup == _NAME).scalar_subquery() for x in figures]
    own = _columns(t.Wakeup, "status finished_at")
    panel = [_count(table.wakeup) for table in (PanelAnswer, CaughtUpAnswer, PanelSeat)]
    query = select(*own, col(t.Strategy.title), *calls, *panel)
    finished = t.Wakeup.id == _NAME, col(t.Wakeup.status).not_in(t.UNFINISHED)
    return query.join(t.Strategy, col(t.Strategy.id) == t.Wakeup.strategy).where(*finished)
