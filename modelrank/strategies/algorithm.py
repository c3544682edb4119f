"""The interface of an algorithmic strategy: all that its author needs to import."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime

from modelrank.feeds.news import Article

__all__ = ["Algorithm", "Article", "Market", "Rung", "Situation", "View"]


@dataclass(frozen=True)
class Rung:
    """A threshold market's terms: YES if the figure is `direction` the `threshold`.

    A generated market's figure is first rounded to `decimals`, if that is set, and a tie is NO.
    Any other has its source as `resolver`, its event as `subject`, and its own rule for a tie.
    """

    resolver: str
    subject: str
    measure: str
    period: str
    threshold: float
    direction: str
    decimals: int | None = None


@dataclass(frozen=True)
class Market:
    """`shares` is the strategy's own position, negative for NO."""

    id: str
    question: str
    price: float
    description: str = ""
    group: str = ""
    closes_at: datetime | None = None
    shares: float = 0.0
    rung: Rung | None = None


@dataclass(frozen=True)
class Situation:
    """What is known at `now`. Each of the `series` is oldest first, and absent if unavailable."""

    now: datetime
    markets: Sequence[Market]
    series: Mapping[str, Mapping[date, float]] = field(default_factory=dict)
    articles: Sequence[Article] = ()


@dataclass(frozen=True)
class View:
    probability: float
    reason: str = ""


class Algorithm(ABC):
    """It gives probabilities; stakes are chosen for it as they are for a model."""

    @abstractmethod
    def wants(self, market: Market) -> bool:
        """Whether to review this market. Asked when it opens, with no position: keep it quick."""

    @abstractmethod
    def forecast(self, situation: Situation) -> Mapping[str, float | View]:
        """Probabilities of YES by market id. Leave out a market to pass on it."""
