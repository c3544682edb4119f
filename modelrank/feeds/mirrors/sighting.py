"""Defines `Sighting`, and the field types with which the exchanges' replies are checked."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainValidator
from pydantic.alias_generators import to_camel

from modelrank.feeds.legs import Membership
from modelrank.feeds.records import MarketVerdict

NO_START = "no known start"
"""The reason for not copying a contest with no stated start: it may be under way already."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """What an exchange says about one market at one time.

    An empty question or description means that this reply did not include it.
    """

    id: str  # the exchange's own id
    time: datetime
    question: str
    description: str
    closes_at: datetime | None
    price: float | None
    volume: float | None
    trading: bool  # True if the exchange's flags allow trading. The caller checks the close.
    spread: float = 0.0
    starts_at: datetime | None = None  # when play begins, or the result otherwise starts to show
    event: str | None = None
    url: str | None = None
    unfit: str | None = None  # why we never copy a market of this kind, such as "not binary"
    verdict: MarketVerdict | None = None
    resolved_at: datetime | None = None
    # True if the exchange states that no outcome is final, which lets us withdraw a stored one. A
    # missing `verdict` is not enough: a field of the reply may have changed, and that must not undo
    # a payout.
    undecided: bool = False
    doubt: str | None = None  # why a market that looks settled has no verdict
    evidence: dict[str, Any] = field(default_factory=dict)
    membership: Membership | None = None  # its place in `event`, given in the exchange's own ids
    event_id: str | None = None  # the id for fetching its event, if lists omit some of its markets
    is_event: bool = False  # True if this only stands for an event whose markets are not fetched.

    @property
    def is_leg(self) -> bool:
        return bool(self.event and self.membership and self.membership.form != "plain")

    @property
    def trading_ends(self) -> datetime | None:
        """Returns when we stop trading: at the close, or at the start of play if that is earlier.

        The exchange trades on through a game, but reading the score is not forecasting.
        """
        return earliest(self.closes_at, self.starts_at)


def earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)


def middle_and_spread(bid: float | None, ask: float | None) -> tuple[float | None, float]:
    """Returns the midpoint of the bid and the ask, and the gap between them.

    A side without orders is None or 0. The midpoint is None if the book is empty or crossed.
    """
    low = bid or 0.0
    high = ask or 1.0
    if not 0 <= high - low < 1:
        return None, 1.0
    return round((low + high) / 2, 6), high - low


def under_event(event_title: str | None, question: str) -> str:
    """Returns the question, with its event's title in front if the title adds any word.

    A question such as "Over 47.5 points?" does not name its game.
    """
    title = (event_title or "").strip()
    return question if _words(title) <= _words(question) else f"{title} \u2014 {question}"


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


class MirrorReply(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)

    def fields(self, *names: str) -> dict[str, Any]:
        """Returns these fields under the exchange's own names, as evidence of an outcome."""
        return self.model_dump(mode="json", include=set(names), by_alias=True, exclude_none=True)


class CamelReply(MirrorReply):
    """A reply whose fields are named in camel case, such as `endDate`."""

    model_config = ConfigDict(alias_generator=to_camel)


def _moment(text: object) -> datetime | None:
    if text in (None, ""):
        return None
    try:
        time = datetime.fromisoformat(str(text))
        if time.year == 1:  # A service written in Go sends year 1 for an unset time.
            return None
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except OverflowError:
        raise ValueError("out of range") from None


def _number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("not a number")
    number = float(str(value))
    if not 0 <= number <= 1:
        raise ValueError("not between 0 and 1")
    return number


# An id may hold no slash, comma or space, since it goes into paths and comma-separated lists.
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9][^\s,/\x00-\x1f\x7f-\x9f]{0,199}$")]
Moment = Annotated[datetime | None, PlainValidator(_moment)]
Price = Annotated[float, PlainValidator(_number)]
Question = Annotated[str, Field(pattern=r"\S")]
