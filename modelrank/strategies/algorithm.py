"""Defines the interface of an algorithmic strategy: all that its author needs to import."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime

from modelrank.feeds.news import Article

__all__ = ["Algorithm", "Article", "Market", "Rung", "Situation", "View"]


@dataclass(frozen=True)
class Rung:
    """The terms of a threshold market: it ends YES if a figure is above or below `threshold`.

    `direction` is "above" or "below". In a market that ModelRank generated, `resolver` names the
    source of the figure, such as "fred", and `subject` its series or topic. The figure is first
    rounded to `decimals`, if that is set, and a tie is NO. In any other market, `resolver` is the
    market's source, `subject` is the id of the question that it is part of, and the source's own
    rule decides a tie.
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
    """A market as an algorithm sees it. `shares` is the strategy's position, negative for NO."""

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
    """Everything that an algorithm may know at the time `now`.

    `series` maps each data series' id to its values by date, oldest first. A series that is
    unavailable is left out.
    """

    now: datetime
    markets: Sequence[Market]
    series: Mapping[str, Mapping[date, float]] = field(default_factory=dict)
    articles: Sequence[Article] = ()


@dataclass(frozen=True)
class View:
    """An algorithm's probability of YES for one market, with a reason to show beside it."""

    probability: float
    reason: str = ""


class Algorithm(ABC):
    """The base class of a strategy that forecasts with code in place of a model.

    An algorithm only gives probabilities. Its stakes are sized by the same rule as a model's.
    """

    @abstractmethod
    def wants(self, market: Market) -> bool:
        """Returns whether the strategy should review this market.

        This is called for every market as it opens, with `shares` at 0, so keep it quick.
        """

    @abstractmethod
    def forecast(self, situation: Situation) -> Mapping[str, float | View]:
        """Returns probabilities of YES by market id. Leave out a market to pass on it."""
