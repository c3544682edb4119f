"""Defines the records in which every source hands over its markets and outcomes."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from modelrank.feeds.legs import Membership

Outcome = Literal["YES", "NO", "MKT", "CANCEL"]
Evidence = list[dict[str, Any]]
"""The items of evidence, such as news articles, that a model was shown, in their stored form."""


@dataclass(frozen=True, slots=True)
class Listing:
    """A market and its price, as seen at one time."""

    id: str
    question: str
    time: datetime
    price: float
    closes_at: datetime | None
    description: str = ""
    group: str | None = None
    source: str = "tape"
    url: str | None = None
    # These fields are left out of `repr`. A resumed replay checks a hash of the `repr` to know that
    # its input is the same, and replays begun before the fields were added must still match.
    category: str | None = field(default=None, repr=False)
    membership: Membership | None = field(default=None, repr=False)

    @property
    def is_leg(self) -> bool:
        return self.membership is not None and self.membership.form != "plain"


@dataclass(frozen=True, slots=True)
class MarketVerdict:
    """A market's outcome. MKT is a partial payout, in which YES pays `probability`."""

    outcome: Outcome
    probability: float | None = None

    @classmethod
    def paying(cls, yes_value: float) -> "MarketVerdict":
        if yes_value in (0, 1):
            return cls("YES" if yes_value else "NO")
        return cls("MKT", yes_value)


PLAIN_VERDICTS = {
    "YES": MarketVerdict("YES"),
    "NO": MarketVerdict("NO"),
    "CANCEL": MarketVerdict("CANCEL"),
}


@dataclass(frozen=True, slots=True)
class Ending:
    """When a replayed market stops trading, and when its outcome becomes known."""

    verdict: MarketVerdict
    halts_at: datetime
    known_at: datetime


@dataclass(slots=True)
class RecordedCall:
    """A past model call, read from a file. `probabilities` is empty unless `status` is "ok"."""

    wakeup: str
    time: datetime
    model: str
    strategy: str
    status: str
    cost_usd: float | None
    listings: list[Listing] = field(default_factory=list)
    probabilities: dict[str, float] = field(default_factory=dict)
    # The remaining fields are left out of `repr`. A resumed replay checks a hash of the `repr` to
    # know that its input is the same, and replays begun before they were added must still match.
    evidence: Evidence = field(default_factory=list, repr=False)
    # These are the earlier, failed tries at the same request.
    retried: list["RecordedCall"] = field(default_factory=list, repr=False)
    # This is set for an answer given on a panel, where all models get the same question and none
    # trades. It is "live", or "caught_up" if the model answered later.
    panel: str | None = field(default=None, repr=False)
    # The number of markets that share the call's cost, if that is more than `listings` holds.
    markets_asked: int = field(default=0, repr=False)


@dataclass
class Tape:
    """A recording of markets to replay: their prices in the order of time, and their outcomes."""

    listings: list[Listing]
    endings: dict[str, Ending]
    calls: list[RecordedCall] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # The evidence that was shown with each listing, by market id and time.
    evidence: dict[tuple[str, datetime], Evidence] = field(default_factory=dict)
    # True if the file has a `panel` column, which marks the answers that were given only to compare
    # the models. Without it, a replay compares each market's earliest forecasts.
    marks_panels: bool = False
