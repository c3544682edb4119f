"""Defines the records in which every source hands over its markets and outcomes."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from modelrank.feeds.legs import Membership

Outcome = Literal["YES", "NO", "MKT", "CANCEL"]
Evidence = list[dict[str, Any]]
"""A list of the items of evidence that a model was shown, as a wakeup stores them."""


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
    # These are left out of `repr`, from which a replay's fingerprint is made, so that replays begun
    # before they were added can still resume.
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
    """A model call that was recorded on a tape. `probabilities` is empty unless `status` is ok."""

    wakeup: str
    time: datetime
    model: str
    strategy: str
    status: str
    cost_usd: float | None
    listings: list[Listing] = field(default_factory=list)
    probabilities: dict[str, float] = field(default_factory=dict)
    # The remaining fields are left out of `repr`, from which a replay's fingerprint is made, so
    # that replays begun before they were added can still resume.
    evidence: Evidence = field(default_factory=list, repr=False)
    # The failed calls of the same wakeup that came before this one.
    retried: list["RecordedCall"] = field(default_factory=list, repr=False)
    # This is "live" or "caught_up" for a panel's answer, which is scored but never traded.
    panel: str | None = field(default=None, repr=False)
    # The number of markets that share the call's cost, if that is more than `listings` holds.
    markets_asked: int = field(default=0, repr=False)


@dataclass
class Tape:
    """Recorded markets, in the order of time."""

    listings: list[Listing]
    endings: dict[str, Ending]
    calls: list[RecordedCall] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # The evidence that was shown with each listing, by market id and time.
    evidence: dict[tuple[str, datetime], Evidence] = field(default_factory=dict)
    # True if the tape has a `panel` column, so that its panels need not be inferred.
    marks_panels: bool = False
