"""Reads Kalshi's markets, and works out how the markets of one event are related.

They may be a *choice*, of which at most one ends YES, or a *ladder* of thresholds on one figure.
"""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import Any, Literal
from urllib.parse import quote

from pydantic import InstanceOf, StrictBool, ValidationError

from modelrank.feeds.http import SourceError
from modelrank.feeds.legs import Membership, rung_label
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
from modelrank.stats.events import Direction

# A game is taken to begin between three and five hours before its expected end.
SHORTEST_GAME = timedelta(hours=3)
LONGEST_GAME = timedelta(hours=5)
_TWO_SIDES = re.compile(r"\w (vs?\.?|at) [A-Z\d]")
# Kalshi avoids the leagues' usual names, but strategies and news searches need them.
LEAGUES = {
    "Pro Football": "NFL",
    "Pro Baseball": "MLB",
    "Pro Basketball (M)": "NBA",
    "Pro Basketball (W)": "WNBA",
    "Pro Hockey": "NHL",
}
DIRECTIONS: dict[str | None, Direction] = {
    "greater": "above",
    "greater_or_equal": "above",
    "less": "below",
    "less_or_equal": "below",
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
        """Returns the question, with its event's title and the meaning of YES if they add to it.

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
        market that stays open past its expected end is traded during play, so the start is taken to
        be one game's length before that end. This is done only for an active market. Once a market
        has ended, `close_time` is when it really closed, which says nothing of the game's length.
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
        pays = payouts.get(self.result or "") if self.status == "finalized" else None
        return None if pays is None else MarketVerdict.paying(pays)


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
    details = event.get("product_metadata")
    details = details if isinstance(details, dict) else {}
    title = _with_league(event.get("title"), details.get("competition"))
    shared = {"event_title": title, "event_ticker": event.get("event_ticker")}
    shared["event_contest"] = _contest(event, details)
    members = memberships(event, str(title or ""))
    return [
        shared | x | {"event_membership": members.get(str(x.get("ticker")))}
        if isinstance(x, dict)
        else x
        for x in event.get("markets") or []
    ]


def _contest(event: dict[str, Any], details: dict[str, Any]) -> str | None:
    """Returns "game" for one game, "longer" for a tournament or season, or None if not sport."""
    if event.get("category", "Sports" if details.get("competition") else None) != "Sports":
        return None
    has_two_sides = _TWO_SIDES.search(str(event.get("title")))
    return "game" if has_two_sides or details.get("competition_scope") == "Game" else "longer"


def _with_league(title: Any, competition: Any) -> Any:
    """Returns an event's title with its league added, since a game's may name only cities."""
    if isinstance(title, str) and isinstance(competition, str) and competition not in title:
        return f"{title} ({LEAGUES.get(competition, competition)})"
    return title


class _Member(MirrorReply):
    ticker: Id
    title: str | None = None
    yes_sub_title: str | None = None
    strike_type: str | None = None
    floor_strike: float | None = None
    cap_strike: float | None = None
    custom_strike: Any = None  # names a team or a person
    status: str | None = None
    result: str | None = None

    @property
    def label(self) -> str:
        return self.yes_sub_title or self.title or ""

    @property
    def direction(self) -> Direction | None:
        return DIRECTIONS.get(self.strike_type)

    @property
    def threshold(self) -> float | None:
        strikes = {"above": self.floor_strike, "below": self.cap_strike}
        return strikes.get(self.direction or "")

    @property
    def words(self) -> tuple[str, ...]:
        """Returns the title's words without figures or plurals.

        Markets that differ only in their threshold have the same words.
        """
        text = f"{self.title or ''} {self.yes_sub_title or ''}".casefold()
        return tuple(word.removesuffix("s") for word in re.findall(r"[^\W\d_]+", text))

    @property
    def has_lost(self) -> bool:
        return (self.status, self.result) == ("finalized", "no")


class _Event(MirrorReply):
    mutually_exclusive: StrictBool | None = None
    collateral_return_type: str | None = None
    markets: list[_Member]

    @property
    def exclusive(self) -> bool | None:
        """Returns whether at most one market can end YES, or None if the reply does not say."""
        if self.mutually_exclusive is None and self.collateral_return_type is not None:
            return self.collateral_return_type == "MECNET"
        return self.mutually_exclusive

    @property
    def has_one_subject(self) -> bool:
        return all(x.custom_strike == self.markets[0].custom_strike for x in self.markets)


def memberships(reply: Any, title: str) -> dict[str, Membership]:
    """Returns how each market belongs to the event, by ticker.

    The result is empty if the reply does not show how the markets are related. What the ledger
    already holds about the event then stays as it is.
    """
    try:
        event = _Event.model_validate(reply)
    except ValidationError:
        return {}
    if len(event.markets) < 2:
        return {}
    buckets = _buckets(event.markets) if event.has_one_subject else []
    if buckets and event.exclusive is not False:
        one_of = frozenset(x.ticker for x in buckets if not x.has_lost)
        return {
            x.ticker: Membership("choice", x.label, title, rank=rank, one_of=one_of)
            for rank, x in enumerate(buckets)
        }
    if event.exclusive:
        # These may all end NO, since the winner may be unlisted, or a game tied.
        return {x.ticker: Membership("choice", x.label, title) for x in event.markets}
    if _is_ladder(event):
        return {x.ticker: _rung(x, title) for x in event.markets}
    if event.exclusive is None:
        return {}
    return {x.ticker: Membership("plain") for x in event.markets}


def _buckets(members: Sequence[_Member]) -> list[_Member]:
    """Returns the markets from lowest to highest if their ranges cover every value, else none."""
    lowest = [x for x in members if x.direction == "below"]
    highest = [x for x in members if x.direction == "above"]
    between = [x for x in members if x.strike_type == "between"]
    if not (len(lowest) == len(highest) == 1 and 0 < len(between) == len(members) - 2):
        return []
    ordered = [*lowest, *sorted(between, key=lambda x: x.floor_strike or 0.0), *highest]
    strikes = [x for low, high in pairwise(ordered) for x in (low.cap_strike, high.floor_strike)]
    if None in strikes:
        return []
    edges = [Decimal(str(strike)) for strike in strikes]
    # The figure is reported to as many decimals as the ranges' edges have. So a range that ends at
    # 85 and one that starts at 86 leave no gap.
    decimals = max(len(f"{edge.normalize():f}".partition(".")[2]) for edge in edges)
    step = Decimal(10) ** -decimals
    gaps = [floor - cap for cap, floor in zip(edges[::2], edges[1::2], strict=True)]
    return ordered if edges == sorted(edges) and max(gaps) <= step else []


def _is_ladder(event: _Event) -> bool:
    """Returns whether the markets are distinct thresholds, in one direction, on one subject.

    Their wording must match too, since a game's point spreads are thresholds for two teams.
    """
    thresholds = {x.threshold for x in event.markets} - {None}
    return (
        len(thresholds) == len(event.markets)
        and len({(x.direction, x.words) for x in event.markets}) == 1
        and event.has_one_subject
    )


def _rung(member: _Member, title: str) -> Membership:
    label = member.yes_sub_title or rung_label(member.threshold or 0.0, member.direction or "")
    return Membership("ladder", label, title, member.threshold, member.direction)
