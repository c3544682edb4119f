"""Loopback copies of Polymarket, Kalshi and Manifold, quirks included.

    with Services(world.clock) as outside:
        world.configure(model, mirrors=outside.settings())
        rain = outside.kalshi.add("RAIN", "Will it rain?", price=0.3, days=2)
        ...
        rain.price = 0.6
        outside.kalshi.resolve("RAIN", "YES")

Each copy reads the given clock, so markets close as the test moves it.
"""

import json
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from urllib.parse import unquote

import pytest

from modelrank.config.clock import SystemClock, iso
from modelrank.ledger.tables import Health, Market
from modelrank.mirrors.sync import sync_mirrors
from tests.support.server import Response, Server


@dataclass
class Outside:
    """A market at a service. `extra` overrides fields of its reply, and None there drops one."""

    id: str
    question: str
    price: float
    closes_at: datetime
    created_at: datetime
    volume: float = 50_000.0
    rules: str = "Resolves by the official record."
    event: str | None = None
    state: str = "open"  # open, paused, closed, disputed, resolved or archived
    outcome: str | float | None = None  # YES, NO, CANCEL, or what YES pays
    resolved_at: datetime | None = None
    extra: dict = field(default_factory=dict)
    event_extra: dict = field(default_factory=dict)  # likewise, for its event

    @property
    def pays(self):
        return {"YES": 1, "NO": 0, "CANCEL": 0.5}.get(self.outcome, self.outcome)

    @property
    def settled(self):
        return self.state in ("resolved", "archived")


class Copy:
    """Set `trouble` to a function of the request: what it returns, if anything, is the reply."""

    prefix = ""

    def __init__(self, clock):
        self.clock, self.markets, self.trouble = clock, {}, None
        self.server = Server(self._handle)
        self.url, self.requests = self.server.url + self.prefix, self.server.requests

    def add(self, id, question=None, price=0.5, days=10, **more):
        now = self.clock.now()
        created = now - timedelta(days=1) + timedelta(milliseconds=len(self.markets))
        question = question or f"Will {id} happen?"
        self.markets[id] = Outside(id, question, price, now + timedelta(days=days), created, **more)
        return self.markets[id]

    def resolve(self, id, outcome):
        """Polymarket and Kalshi cannot cancel, so there CANCEL pays half."""
        market = self.markets[id]
        market.state, market.outcome, market.resolved_at = "resolved", outcome, self.clock.now()

    def reopen(self, id, state="open"):
        market = self.markets[id]
        market.state, market.outcome, market.resolved_at = state, None, None

    def reply(self, market):
        return {k: v for k, v in (self.fields(market) | market.extra).items() if v is not None}

    def is_open(self, market):
        return market.state == "open" and market.closes_at > self.clock.now()

    def _handle(self, request):
        if self.trouble and (answer := self.trouble(request)) is not None:
            return answer
        found = None
        if request.path.startswith(self.prefix):
            found = self.route(unquote(request.path.removeprefix(self.prefix)), request.query)
        return Response({"message": "not found"}, 404) if found is None else found


def _one(query, name, default=None):
    return query.get(name, [default])[0]


def _page(rows, query, cursor_name, default, cap):
    start = int(_one(query, cursor_name, "c0")[1:])
    end = start + min(int(_one(query, "limit", default)), cap)
    return rows[start:end], f"c{end}" if end < len(rows) else ""


class PolymarketCopy(Copy):
    def fields(self, m):
        yes = m.pays if m.settled else m.price
        return {
            "id": m.id,
            "question": m.question,
            "description": m.rules,
            "slug": f"market-{m.id}",
            "endDate": iso(m.closes_at),
            "closedTime": m.resolved_at and f"{m.resolved_at:%Y-%m-%d %H:%M:%S}+00",
            "active": True,  # even once it has closed
            "closed": m.state not in ("open", "paused"),
            "acceptingOrders": m.state == "open",  # even past its end date
            "outcomes": '["Yes", "No"]',
            "outcomePrices": json.dumps([f"{yes:g}", f"{1 - yes:g}"]),
            "bestBid": round(max(0, m.price - 0.01), 4),
            "bestAsk": round(min(1, m.price + 0.01), 4),
            "volumeNum": m.volume,
            "umaResolutionStatus": "resolved" if m.settled else {"disputed": m.state}.get(m.state),
            "events": [{"id": m.event or f"e{m.id}", "negRiskAugmented": False, **m.event_extra}],
        }

    def route(self, path, query):
        if path == "/markets/keyset":
            rows, cursor = _page(self._matching(query), query, "after_cursor", 20, 100)
            more = {"next_cursor": cursor} if cursor else {}
            return {"markets": [self.reply(m) for m in rows], **more}
        if path.startswith("/events/"):
            return self._event(path.removeprefix("/events/"))
        market = self.markets.get(path.removeprefix("/markets/"))
        return market and {k: v for k, v in self.reply(market).items() if k != "events"}

    def _event(self, id):
        members = [self.reply(m) for m in self.markets.values() if m.event == id]
        events = [member.pop("events")[0] for member in members]
        return events[0] | {"markets": members} if members else None

    def _matching(self, query):
        closed, least = _one(query, "closed") == "true", float(_one(query, "volume_num_min", 0))
        first = datetime.fromisoformat(_one(query, "end_date_min", "1970-01-01T00:00:00Z"))
        last = datetime.fromisoformat(_one(query, "end_date_max", "9999-01-01T00:00:00Z"))
        return [
            m
            for m in map(self.markets.get, query.get("id", self.markets))
            if m and (m.state not in ("open", "paused")) == closed
            if m.volume >= least and first <= m.closes_at <= last
        ]


class KalshiCopy(Copy):
    prefix = "/trade-api/v2"

    def fields(self, m):
        running = "active" if self.is_open(m) else "closed"
        status = {"open": running, "paused": "inactive"}.get(m.state, m.state)
        return {
            "ticker": m.id,
            "event_ticker": m.event or f"E{m.id}",
            "market_type": "binary",
            # In an event of several, a market has only a subtitle.
            "yes_sub_title": m.question if m.event else "",
            "rules_primary": m.rules,
            "rules_secondary": "",
            "status": "finalized" if m.settled else status,
            "close_time": iso(m.closes_at),
            "yes_bid_dollars": f"{max(0, m.price - 0.01):.4f}",
            "yes_ask_dollars": f"{min(1, m.price + 0.01):.4f}",
            "last_price_dollars": f"{m.price:.4f}",
            "volume_fp": f"{m.volume:.2f}",
            "result": {"YES": "yes", "NO": "no", None: ""}.get(m.outcome, "scalar"),
            "settlement_value_dollars": f"{m.pays:.4f}" if m.settled else None,
            "settlement_ts": m.resolved_at and iso(m.resolved_at),
        }

    def route(self, path, query):
        if path == "/events":
            return self._events(query)
        if path == "/markets":
            named = map(self.markets.get, _one(query, "tickers", ",".join(self.markets)).split(","))
            current = [m for m in named if m and m.state != "archived"]
            rows, cursor = _page(current, query, "cursor", 100, 1000)
            return {"markets": [self.reply(m) for m in rows], "cursor": cursor}
        market = self.markets.get(path.rpartition("/markets/")[2])
        if market and (market.state == "archived") == path.startswith("/historical/"):
            return {"market": self.reply(market)}
        return None

    def _events(self, query):
        """An open event comes with all its markets, closed ones too."""
        events = {}
        for m in self.markets.values():
            if m.state != "archived":
                events.setdefault(m.event or f"E{m.id}", []).append(m)
        running = [item for item in events.items() if any(map(self.is_open, item[1]))]
        rows, cursor = _page(running, query, "cursor", 100, 200)
        nested = _one(query, "with_nested_markets") == "true"
        return {
            "events": [
                {"event_ticker": ticker, "title": markets[0].event or markets[0].question}
                | markets[0].event_extra
                | ({"markets": [self.reply(m) for m in markets]} if nested else {})
                for ticker, markets in rows
            ],
            "cursor": cursor,
        }


class ManifoldCopy(Copy):
    prefix = "/v0"
    parameters = frozenset(["term", "filter", "contractType", "sort", "limit", "beforeTime"])

    def fields(self, m):
        partial = not isinstance(m.outcome, str | None)
        stopped = m.resolved_at or (self.clock.now() if m.state != "open" else m.closes_at)
        return {
            "id": m.id,
            "question": m.question,
            "url": f"https://manifold.markets/someone/{m.id}",
            "outcomeType": "BINARY",
            "mechanism": "cpmm-1",
            "p": 0.5,
            "probability": m.price,  # never snaps to the outcome
            "createdTime": _milliseconds(m.created_at),
            "closeTime": _milliseconds(min(m.closes_at, stopped)),
            "volume": m.volume,
            "isResolved": m.settled,
            "resolution": "MKT" if partial else m.outcome,
            "resolutionProbability": (m.outcome if partial else m.price) if m.settled else None,
            "resolutionTime": m.resolved_at and _milliseconds(m.resolved_at),
        }

    def add_answers(self, id, prices, kind="MULTIPLE_CHOICE", *, sums=True, adds="DISABLED"):
        """From `prices` by text. The answers are in its `extra`, with the ids a0, a1 and so on."""
        answers = [
            {"id": f"a{n}", "index": n, "text": text, "probability": price, "volume": 5000}
            for n, (text, price) in enumerate(prices.items())
        ]
        extra = {"outcomeType": kind, "mechanism": "cpmm-multi-1", "probability": None}
        full = {"answers": answers, "shouldAnswersSumToOne": sums, "addAnswersMode": adds}
        return self.add(id, extra=extra | full)

    def _in_list(self, market):
        full = ("answers", "shouldAnswersSumToOne", "addAnswersMode")
        return {k: v for k, v in self.reply(market).items() if k not in full}

    def route(self, path, query):
        if path.endswith("/answers"):
            return self.markets[path.split("/")[2]].event_extra.get("stored_answers")
        if path != "/search-markets":
            market = self.markets.get(path.removeprefix("/market/"))
            return market and {"textDescription": market.rules} | self.reply(market)
        limit, before = int(_one(query, "limit", 100)), float(_one(query, "beforeTime", "inf"))
        if limit > 1000 or query.keys() - self.parameters:
            return Response({"message": "Error validating request."}, 400)
        newest = filter(self.is_open, reversed(self.markets.values()))
        older = [m for m in newest if _milliseconds(m.created_at) < before]
        if _one(query, "contractType") == "BINARY":
            older = [m for m in older if "answers" not in m.extra]
        return [self._in_list(m) for m in older[:limit]]


def _milliseconds(time):
    return int(time.timestamp() * 1000)


class Services(ExitStack):
    """All three copies, each on a port of its own."""

    def __init__(self, clock=None):
        super().__init__()
        clock = clock or SystemClock()
        self.polymarket, self.kalshi = PolymarketCopy(clock), KalshiCopy(clock)
        self.manifold = ManifoldCopy(clock)
        self.copies = {name: getattr(self, name) for name in ("polymarket", "kalshi", "manifold")}
        for copy in self.copies.values():
            self.enter_context(copy.server)

    def settings(self, *names, **more):
        """The [mirrors] table for these services or all: no pauses, and each leg by itself."""
        table = {"enabled": True, "requests_per_second": 10_000, "whole_events": False, **more}
        return {name: {"url": self.copies[name].url, **table} for name in names or self.copies}


NAMES = ["polymarket", "kalshi", "manifold"]


class Mirrored:
    """A world that mirrors one of the copies."""

    def __init__(self, world, outside, name, *models, mirrors=None, **own):
        self.world, self.name, self.copy = world, name, outside.copies[name]
        world.configure(*models, mirrors=outside.settings(name, **own) | (mirrors or {}))

    def sync(self, minutes=10):
        self.world.pass_time(minutes=minutes)
        (synced,) = sync_mirrors(self.world.ledger, self.world.fleet.settings, self.world.clock)
        return synced

    @property
    def markets(self):
        return {m.id.removeprefix(f"{self.name}:"): m for m in self.world.rows(Market)}

    @property
    def health(self):
        return next(row for row in self.world.rows(Health) if row.name == self.name)


@pytest.fixture
def outside(world):
    with Services(world.clock) as services:
        yield services
