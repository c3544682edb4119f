"""Kalshi's public market data."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal
from urllib.parse import quote

from pydantic import InstanceOf

from modelrank.feeds.http import SourceError
from modelrank.feeds.legs import Membership
from modelrank.feeds.mirrors.kalshi_events import memberships
from modelrank.feeds.mirrors.service import BATCH, Page, Service, items_of
from modelrank.feeds.mirrors.sighting import (
    NO_START,
    Id,
    MirrorReply,
    Moment,
    Price,
    Sighting,
    earliest,
    middle_and_spread,
    under_event,
)
from modelrank.feeds.records import MarketVerdict

# A game is taken to begin between three and five hours before its expected end.
SHORTEST_GAME = timedelta(hours=3)
LONGEST_GAME = timedelta(hours=5)
_TWO_SIDES = re.compile(r"\w (vs?\.?|at) [A-Z\d]")
# Kalshi avoids the leagues' names, which are what mandates and news use.
LEAGUES = {
    "Pro Football": "NFL",
    "Pro Baseball": "MLB",
    "Pro Basketball (M)": "NBA",
    "Pro Basketball (W)": "WNBA",
    "Pro Hockey": "NHL",
}


class _Market(MirrorReply):
    ticker: Id
    event_ticker: Id | None = None
    event_title: str | None = None  # copied in from the event, when that was fetched
    event_membership: InstanceOf[Membership] | None = None  # copied in from the event
    event_contest: Literal["game", "longer"] | None = None  # copied in from the event
    title: str | None = None
    yes_sub_title: str | None = None
    rules_primary: str | None = None
    rules_secondary: str | None = None
    market_type: str = "binary"
    mve_collection_ticker: str | None = None
    status: Literal[
        "initialized",
        "inactive",
        "active",
        "closed",
        "determined",
        "disputed",
        "amended",
        "finalized",
    ]
    close_time: Moment
    occurrence_datetime: Moment = None
    expected_expiration_time: Moment = None
    yes_bid_dollars: Price | None = None
    yes_ask_dollars: Price | None = None
    volume_fp: float | None = None
    result: str | None = None
    settlement_value_dollars: Price | None = None
    settlement_ts: Moment = None

    @property
    def wording(self) -> str:
        """Returns the question, with its event's title and what YES stands for where those add to
        it.

        The markets of an event often share a title, and differ only in what YES stands for.
        """
        title = self.title or self.event_title
        if not title:
            return ""
        yes = (self.yes_sub_title or "").strip()
        plain = yes.lower() in ("", "yes", title.lower())
        return under_event(self.event_title, title if plain else f"{title} (YES: {yes})")

    @property
    def start(self) -> datetime | None:
        """Returns an estimate of when the result starts to show, or None if not before the close.

        Kalshi states no start of play, and `occurrence_datetime` is often the expected end. A
        market that stays open past its expected end is traded while its result forms, so the start
        is taken to be one game's length before that end. This is done only for an active market,
        because one that has ended shows the time at which it really closed, from which no length
        follows.
        """
        if self.close_time is None:
            return None
        start = self.occurrence_datetime
        end = self.expected_expiration_time
        if self.status == "active" and end and end < self.close_time:
            start = earliest(start, end - (self.game_length or LONGEST_GAME))
        elif self.status == "active" and self.event_contest == "game":
            start = earliest(start, self.close_time - LONGEST_GAME)
        return start if start and start < self.close_time else None

    @property
    def game_length(self) -> timedelta | None:
        """Returns the time from a game's start to its expected end, or None if it is implausible.

        Kalshi sets a game's close a whole number of days after its start, which reveals the length.
        """
        if not (self.expected_expiration_time and self.close_time):
            return None
        length = (self.expected_expiration_time - self.close_time) % timedelta(days=1)
        return length if SHORTEST_GAME <= length <= LONGEST_GAME else None

    @property
    def unfit(self) -> str | None:
        if self.mve_collection_ticker:
            return "parlay"
        if self.event_contest == "longer" and not self.game_length:
            return NO_START
        return None if self.market_type == "binary" else "not binary"

    @property
    def verdict(self) -> MarketVerdict | None:
        payouts = {"yes": 1.0, "no": 0.0, "scalar": self.settlement_value_dollars}
        pays = payouts.get(self.result or "")
        return (
            MarketVerdict.paying(pays) if self.status == "finalized" and pays is not None else None
        )


class Kalshi(Service):
    name = "kalshi"
    address = "https://external-api.kalshi.com/trade-api/v2"
    per_second = 5  # Without a key, Kalshi is reported to refuse from about 6.
    id_field = "ticker"

    @staticmethod
    def read(item: Any, seen_at: datetime) -> Sighting:
        market = _Market.model_validate(item)
        price, spread = middle_and_spread(market.yes_bid_dollars, market.yes_ask_dollars)
        final = market.status == "finalized"
        series = quote(market.ticker.partition("-")[0].lower(), safe="")
        return Sighting(
            id=market.ticker,
            time=seen_at,
            question=market.wording,
            description="\n\n".join(filter(None, [market.rules_primary, market.rules_secondary])),
            closes_at=market.close_time,
            price=price,
            volume=market.volume_fp,
            trading=market.status == "active" and not market.result,
            spread=spread,
            starts_at=market.start,
            event=market.event_ticker,
            url=f"https://kalshi.com/markets/{series}",
            unfit=market.unfit,
            verdict=market.verdict,
            resolved_at=market.settlement_ts,
            undecided=not final,
            doubt="finalized without a known result" if final and not market.verdict else None,
            evidence=market.fields("status", "result", "settlement_value_dollars"),
            membership=market.event_membership,
        )

    def page(self, cursor: Any) -> Page:
        """Returns a page of open markets, and the next page's cursor.

        It lists by event, which leaves out parlays and supplies the titles that markets may lack.
        """
        query = {"status": "open", "with_nested_markets": "true", "limit": 200}
        reply = self.client.json("/events", query | ({"cursor": str(cursor)} if cursor else {}))
        markets = [market for event in items_of(reply, "events") for market in _markets_of(event)]
        return markets, reply.get("cursor")

    def batches(self) -> Sequence[Callable[[Sequence[str]], list[Any]]]:
        return (self._batch,)

    def _batch(self, ids: Sequence[str]) -> list[Any]:
        query = {"tickers": ",".join(ids), "mve_filter": "exclude", "limit": BATCH}
        return items_of(self.client.json("/markets", query), "markets")

    def single(self, market: str) -> Any:
        path = f"/markets/{quote(market, safe='')}"
        try:
            reply = self.client.json(path)
        except SourceError as error:
            if error.status != 404:
                raise
            # Kalshi moves markets that settled months ago to this path.
            reply = self.client.json(f"/historical{path}")
        return reply.get("market") if isinstance(reply, dict) else reply


def _markets_of(event: Any) -> list[Any]:
    """Returns an event's markets, each with the event's details copied in.

    A malformed event is returned as it is, so that it is counted as unreadable later.
    """
    if not isinstance(event, dict) or not isinstance(event.get("markets") or [], list):
        return [event]
    title = _title_of(event)
    shared = {"event_title": title, "event_ticker": event.get("event_ticker")}
    shared["event_contest"] = _contest(event)
    members = memberships(event, str(title or ""))
    return [
        shared | x | {"event_membership": members.get(str(x.get("ticker")))}
        if isinstance(x, dict)
        else x
        for x in event.get("markets") or []
    ]


def _contest(event: dict[str, Any]) -> str | None:
    """Returns "game" for one game, "longer" for a tournament or season, or None if not sport."""
    details = event.get("product_metadata")
    details = details if isinstance(details, dict) else {}
    if event.get("category", "Sports" if details.get("competition") else None) != "Sports":
        return None
    is_game = details.get("competition_scope") == "Game" or _TWO_SIDES.search(
        str(event.get("title"))
    )
    return "game" if is_game else "longer"


def _title_of(event: dict[str, Any]) -> Any:
    """Returns the event's title with its league added, since a game's title may name
    only cities.
    """
    title = event.get("title")
    details = event.get("product_metadata")
    competition = details.get("competition") if isinstance(details, dict) else None
    if isinstance(title, str) and isinstance(competition, str) and competition not in title:
        return f"{title} ({LEAGUES.get(competition, competition)})"
    return title
