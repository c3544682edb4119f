"""An event is one question whose legs are yes-or-no markets: a choice, or a ladder."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from modelrank.stats.coherence import coherent_choice, coherent_ladder

Direction = Literal["above", "below"]


@dataclass(frozen=True)
class Leg:
    id: str  # of its market
    label: str
    # On a ladder: it ends YES if the figure is above, or below, the threshold.
    threshold: float | None = None
    direction: Direction | None = None


@dataclass(frozen=True)
class Event:
    """At most one leg of a choice ends YES. A ladder's legs are thresholds on one figure."""

    id: str  # the group of its markets
    form: Literal["choice", "ladder"]
    legs: tuple[Leg, ...]
    title: str = ""  # its own question, if it has one beside those of its legs
    exhaustive: bool = False  # one of these legs must end YES
    dated: bool = False  # thresholds are seconds since 1970
    # How many more legs it has that are not asked about, and the sum of their prices.
    others: int = 0
    others_price: float = 0.0

    @property
    def markets(self) -> list[str]:
        return [leg.id for leg in self.legs]

    @property
    def rungs(self) -> list[tuple[float, str]]:
        return [(leg.threshold or 0.0, leg.direction or "") for leg in self.legs]

    def coherent(self, probabilities: Sequence[float]) -> list[float]:
        """One for each leg, mended so that all can hold at once."""
        if self.form == "choice":
            return coherent_choice(probabilities, exhaustive=self.exhaustive)
        return coherent_ladder(probabilities, self.rungs)

    def ruling_out(self, markets: Collection[str]) -> "Event":
        """Without legs that can no longer win, so a choice that was exhaustive still is."""
        return replace(self, legs=tuple(leg for leg in self.legs if leg.id not in markets))

    def leaving_out(self, prices: Mapping[str, float]) -> "Event":
        """With the legs that have these prices moved to the remainder, where one may yet win."""
        left = [prices[market] for market in self.markets if market in prices]
        return replace(
            self.ruling_out(prices),
            exhaustive=self.exhaustive and not left,
            others=self.others + len(left),
            others_price=self.others_price + sum(left),
        )

    def by_interest(self, prices: Mapping[str, float]) -> list[str]:
        """Its markets, from the likeliest of a choice, or from the most doubtful of a ladder."""
        if self.form == "choice":
            return sorted(self.markets, key=lambda market: -prices[market])
        return sorted(self.markets, key=lambda market: abs(prices[market] - 0.5))


def coherent(probabilities: Mapping[str, float], events: Sequence[Event]) -> dict[str, float]:
    """By market. A leg may lack a probability, and a market that is no leg keeps its own."""
    mended = dict(probabilities)
    for whole in events:
        event = whole.leaving_out({x: 0.0 for x in whole.markets if x not in probabilities})
        if event.legs:
            said = [probabilities[market] for market in event.markets]
            mended |= zip(event.markets, event.coherent(said), strict=True)
    return mended
