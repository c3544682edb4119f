"""What a service says about one market, and the field types that its replies are checked with."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainValidator

from modelrank.feeds.legs import Membership
from modelrank.feeds.records import Verdict

NO_START = "no known start"
"""Why a contest is `unfit` if nothing says when play begins: it may be under way already."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """A market at one time. Empty wording means that this reply did not carry it."""

    id: str  # the service's own
    time: datetime
    question: str
    description: str
    closes_at: datetime | None
    price: float | None
    volume: float | None
    trading: bool  # by every flag of the service; the clock is the reader's to check
    spread: float = 0.0
    starts_at: datetime | None = None  # of play, or of whatever else shows the result as it forms
    event: str | None = None
    url: str | None = None
    unfit: str | None = None  # why a market of this kind is never opened
    verdict: Verdict | None = None
    resolved_at: datetime | None = None
    # The service states that no outcome is final. A missing verdict alone does not: it may be a
    # field that has changed, and must not undo a payout.
    undecided: bool = False
    doubt: str | None = None  # why a market that looks settled has no verdict
    evidence: dict[str, Any] = field(default_factory=dict)
    membership: Membership | None = None  # its `one_of` holds the service's own ids
    event_id: str | None = None  # by which its event is fetched, where no list gives it whole
    is_event: bool = False  # it only stands for an event, whose markets have yet to be fetched

    @property
    def is_leg(self) -> bool:
        return bool(self.event and self.membership and self.membership.form != "plain")

    @property
    def trading_ends(self) -> datetime | None:
        """The service trades on through a game, but to read the score is no forecast."""
        return earliest(self.closes_at, self.starts_at)


def earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)


def middle_and_spread(bid: float | None, ask: float | None) -> tuple[float | None, float]:
    """A side without orders is absent, or shows as 0. An empty or crossed book has no middle."""
    low = bid or 0.0
    high = ask or 1.0
    if not 0 <= high - low < 1:
        return None, 1.0
    return round((low + high) / 2, 6), high - low


def under_event(event_title: str | None, question: str) -> str:
    """Led by its event's title if that adds a word: "Over 47.5 points?" names no game."""
    title = (event_title or "").strip()
    return question if _words(title) <= _words(question) else f"{title} \u2014 {question}"


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


class Reply(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)

    def fields(self, *names: str) -> dict[str, Any]:
        """These fields under the service's own names, as evidence."""
        return self.model_dump(mode="json", include=set(names), by_alias=True, exclude_none=True)


def _moment(text: object) -> datetime | None:
    if text in (None, ""):
        return None
    try:
        time = datetime.fromisoformat(str(text))
        if time.year == 1:  # how a service written in Go says that a time is not set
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


# An id goes into a path and into lists with commas.
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9][^\s,/\x00-\x1f\x7f-\x9f]{0,199}$")]
Moment = Annotated[datetime | None, PlainValidator(_moment)]
Price = Annotated[float, PlainValidator(_number)]
Question = Annotated[str, Field(pattern=r"\S")]
