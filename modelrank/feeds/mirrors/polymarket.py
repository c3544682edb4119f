"""Reads Polymarket's markets through its Gamma API."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import quote

from pydantic import Field, Json, StrictBool

from modelrank.config.clock import iso
from modelrank.feeds.legs import Membership
from modelrank.feeds.mirrors.service import BATCH, Page, Service, items_of
from modelrank.feeds.mirrors.sighting import (
    NO_START,
    CamelReply,
    Id,
    Moment,
    Price,
    Question,
    Sighting,
    earliest,
    middle_and_spread,
    under_event,
)
from modelrank.feeds.records import MarketVerdict

PENDING = ("requested", "proposed", "disputed")
FINAL = ("resolved", "settled")


class _Event(CamelReply):
    id: Id
    title: str | None = None
    neg_risk_augmented: bool | None = None  # The event has placeholder markets.
    game_id: str | None = None
    start_time: Moment = None
    live: bool | None = None
    ended: bool | None = None


class _Market(CamelReply):
    id: Id
    question: Question
    description: str | None = None
    slug: str | None = None
    end_date: Moment = None
    closed_time: Moment = None
    game_start_time: Moment = None
    event_start_time: Moment = None
    sports_market_type: str | None = None
    active: StrictBool
    closed: StrictBool
    archived: StrictBool | None = None
    accepting_orders: StrictBool | None = None
    outcomes: Json[list[str]]
    outcome_prices: Json[list[Price]] | None = None
    best_bid: Price | None = None
    best_ask: Price | None = None
    volume_num: float | None = None
    market_type: str | None = None
    version: str | None = None
    uma_resolution_status: str | None = None
    resolution_status: str | None = None
    group_item_title: str | None = None
    group_item_threshold: Any = None  # Despite its name, this is its place in the list.
    neg_risk: bool | None = None  # at most one market of its event ends YES
    neg_risk_other: bool | None = None
    neg_risk_market_id: str | None = Field(default=None, alias="negRiskMarketID", pattern=r"^\w*$")
    events: list[_Event] | None = None

    @property
    def labels(self) -> list[str]:
        return [label.strip().lower() for label in self.outcomes]

    @property
    def prices(self) -> tuple[float, float] | None:
        """Returns the prices of YES and NO. If the outcomes have other names, the first is YES."""
        if len(self.outcomes) != 2 or not self.outcome_prices or len(self.outcome_prices) != 2:
            return None
        first, second = self.outcome_prices
        return (second, first) if self.labels == ["no", "yes"] else (first, second)

    @property
    def book(self) -> tuple[float | None, float]:
        """Returns the price of YES from the order book, and the spread.

        `outcome_prices` is not used, since it can lag or show a false 0.5.
        """
        first, spread = middle_and_spread(self.best_bid, self.best_ask)
        if first is not None and self.labels == ["no", "yes"]:
            return round(1 - first, 6), spread
        return first, spread

    @property
    def game(self) -> _Event | None:
        """Returns the market's event if that is a game, or else None."""
        return next((x for x in self.events or () if x.game_id or self.sports_market_type), None)

    @property
    def start(self) -> datetime | None:
        own = earliest(self.game_start_time, self.event_start_time)
        return own or (self.game.start_time if self.game else None)

    @property
    def wording(self) -> str:
        question = under_event(self.game.title if self.game else None, self.question)
        if len(self.outcomes) != 2 or set(self.labels) == {"yes", "no"}:
            return question
        return f"{question} (YES: {self.outcomes[0]}; NO: {self.outcomes[1]})"

    @property
    def event(self) -> str | None:
        # A market fetched alone may come without its events, but always has its negRiskMarketID.
        return (self.neg_risk_market_id or "")[:200] or (self.events[0].id if self.events else None)

    @property
    def membership(self) -> Membership | None:
        """Returns the market's place among its event's exclusive outcomes, or None if not marked.

        No winner is promised, since all the markets may end NO. Polymarket has no field that marks
        an event as a set of thresholds.
        """
        if not self.neg_risk:
            return None
        title = self.events[0].title if self.events else None
        place = str(self.group_item_threshold)
        rank = int(place) if place.isdecimal() and len(place) < 10 else 0
        return Membership("choice", self.group_item_title or self.question, title or "", rank=rank)

    @property
    def unfit(self) -> str | None:
        if len(self.outcomes) != 2 or self.market_type == "scalar":
            return "not binary"
        if (self.game or self.sports_market_type) and not self.start:
            return NO_START
        augmented = any(event.neg_risk_augmented for event in self.events or ())
        # An augmented event has blank markets that are named later, and each new name narrows what
        # "Other" means.
        other = self.neg_risk_other or (self.group_item_title or "").strip().lower() == "other"
        return "placeholder" if augmented and (other or not self.active) else None

    @property
    def final(self) -> bool:
        if self.version == "v2":
            return self.resolution_status == "resolved"
        return self.uma_resolution_status in FINAL

    @property
    def undecided(self) -> bool:
        running = self.version == "v2" and self.resolution_status in ("inactive", "active")
        return not self.final and (
            running or not self.closed or self.uma_resolution_status in PENDING
        )

    @property
    def trading(self) -> bool:
        begun = any(event.live or event.ended for event in self.events or ())
        halts = (self.closed, self.archived, self.final, self.uma_resolution_status, begun)
        return bool(self.active and self.accepting_orders) and not any(halts)

    @property
    def verdict(self) -> MarketVerdict | None:
        payouts = [(1, 0), (0, 1)] if self.neg_risk else [(1, 0), (0, 1), (0.5, 0.5)]
        if self.closed and self.final and self.prices and self.prices in payouts:
            return MarketVerdict.paying(self.prices[0])
        return None


class Polymarket(Service):
    name = "polymarket"
    address = "https://gamma-api.polymarket.com"
    per_second = 20

    @staticmethod
    def read(item: Any, seen_at: datetime) -> Sighting:
        market = _Market.model_validate(item)
        price, spread = market.book
        verdict = market.verdict
        unclear = market.closed and not market.undecided and not verdict
        return Sighting(
            id=market.id,
            time=seen_at,
            question=market.wording,
            description=market.description or "",
            closes_at=market.end_date,
            price=price,
            volume=market.volume_num,
            trading=market.trading,
            spread=spread,
            starts_at=market.start,
            event=market.event,
            url=market.slug and f"https://polymarket.com/market/{quote(market.slug, safe='')}",
            unfit=market.unfit,
            verdict=verdict,
            resolved_at=market.closed_time,
            undecided=market.undecided,
            doubt="closed without a final outcome" if unclear else None,
            evidence=market.fields(
                "closed", "uma_resolution_status", "resolution_status", "outcomes", "outcome_prices"
            ),
            membership=market.membership,
            event_id=market.events[0].id if market.neg_risk and market.events else None,
        )

    def page(self, cursor: Any) -> Page:
        # Every page uses the same time for "now", since a cursor works only with the filters that
        # produced it.
        now = self.started.replace(microsecond=0)
        filters = {
            "closed": "false",
            "limit": BATCH,
            "end_date_min": iso(now),
            "end_date_max": iso(now + timedelta(days=self.settings.max_days)),
            "volume_num_min": int(self.settings.min_volume),
        }
        after = {"after_cursor": str(cursor)} if cursor else {}
        reply = self.client.json("/markets/keyset", filters | after)
        return items_of(reply, "markets"), reply.get("next_cursor")

    def batches(self) -> Sequence[Callable[[Sequence[str]], list[Any]]]:
        # A list holds open markets or closed ones, never both.
        return partial(self._batch, closed="true"), partial(self._batch, closed="false")

    def _batch(self, ids: Sequence[str], closed: str) -> list[Any]:
        query = {"id": list(ids), "closed": closed, "limit": BATCH}
        return items_of(self.client.json("/markets/keyset", query), "markets")

    def event(self, event_id: str) -> list[Any]:
        reply = self.client.json(f"/events/{quote(event_id, safe='')}")
        markets = items_of(reply, "markets")
        shared = {"events": [{key: x for key, x in reply.items() if key != "markets"}]}
        return [x | shared if isinstance(x, dict) else x for x in markets]

    def single(self, market: str) -> Any:
        return self.client.json(f"/markets/{quote(market, safe='')}")
