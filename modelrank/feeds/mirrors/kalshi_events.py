"""Telling from its fields whether a Kalshi event is a choice, a ladder or a plain group."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any

from pydantic import StrictBool, ValidationError

from modelrank.feeds.legs import Membership, rung_label
from modelrank.feeds.mirrors.sighting import Id, MirrorReply
from modelrank.stats.events import Direction

DIRECTIONS: dict[str | None, Direction] = {
    "greater": "above",
    "greater_or_equal": "above",
    "less": "below",
    "less_or_equal": "below",
}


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
        """Returns the title's words without figures or plurals, which a ladder's markets share."""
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
    """Returns each market's place in the event, by ticker.

    The result is empty if the reply does not show the event's form. A stored event then stays as it
    is.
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
        # The winner may be unlisted, and a game may be tied.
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
    # The figure is reported to as many decimals as the strikes have: 85 is followed by 86.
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
