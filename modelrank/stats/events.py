"""Describes events. An *event* is one question made of several yes-or-no markets, its *legs*.

In a *choice*, such as "Who will win?", at most one leg ends YES. In a *ladder*, each leg asks
whether the same number or date is above or below a threshold.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from modelrank.stats.coherence import coherent_choice, coherent_ladder

Direction = Literal["above", "below"]


@dataclass(frozen=True)
class Leg:
    """One of the yes-or-no markets that make up an event. `id` is the market's id."""

    id: str
    label: str
    # These are set only if the market asks whether a number or a date is above or below a
    # threshold. It ends YES if the value is on the side that `direction` names.
    threshold: float | None = None
    direction: Direction | None = None


@dataclass(frozen=True)
class Event:
    """One question made of several yes-or-no markets, which are its legs.

    In a choice, such as "Who will win?", at most one leg ends YES. In a ladder, each leg asks
    whether the same number or date is above or below a threshold.
    """

    # The event's id is the name of the group that its markets share.
    id: str
    form: Literal["choice", "ladder"]
    legs: tuple[Leg, ...]
    # This is the event's overall question, if it has one besides the questions of its legs.
    title: str = ""
    # This is True if one of the legs listed here must end YES.
    exhaustive: bool = False
    # This is True if the thresholds are dates, held as seconds since 1970.
    dated: bool = False
    # These give the number of further legs that are not asked about, and the sum of their prices.
    others: int = 0
    others_price: float = 0.0

    @property
    def markets(self) -> list[str]:
        return [leg.id for leg in self.legs]

    @property
    def rungs(self) -> list[tuple[float, str]]:
        return [(leg.threshold or 0.0, leg.direction or "") for leg in self.legs]

    def coherent(self, probabilities: Sequence[float]) -> list[float]:
        """Returns the probabilities, one for each leg, corrected so that all can hold at once."""
        if self.form == "choice":
            return coherent_choice(probabilities, exhaustive=self.exhaustive)
        return coherent_ladder(probabilities, self.rungs)

    def ruling_out(self, markets: Collection[str]) -> "Event":
        """Returns the event without these markets, which can no longer win.

        Since none of them could be the winner, `exhaustive` (one of the rest must win) stays as it
        was.
        """
        return replace(self, legs=tuple(leg for leg in self.legs if leg.id not in markets))

    def leaving_out(self, prices: Mapping[str, float]) -> "Event":
        """Returns the event with the markets named in `prices` removed, but counted in `others`.

        One of them may still win, so if any is removed, the rest are no longer `exhaustive`.
        """
        left = [prices[market] for market in self.markets if market in prices]
        return replace(
            self.ruling_out(prices),
            exhaustive=self.exhaustive and not left,
            others=self.others + len(left),
            others_price=self.others_price + sum(left),
        )

    def by_interest(self, prices: Mapping[str, float]) -> list[str]:
        """Returns the ids of the event's markets, starting with those most worth asking about.

        In a choice among outcomes these are the likeliest. Among thresholds they are those priced
        nearest to 50%.
        """
        if self.form == "choice":
            return sorted(self.markets, key=lambda market: -prices[market])
        return sorted(self.markets, key=lambda market: abs(prices[market] - 0.5))


def coherent(probabilities: Mapping[str, float], events: Sequence[Event]) -> dict[str, float]:
    """Returns the probabilities by market id, corrected so that each event's can all hold at once.

    An event is one question made of several markets. Any of those without a probability is left
    out. A market that is in no event keeps its probability.
    """
    mended = dict(probabilities)
    for whole in events:
        event = whole.leaving_out({x: 0.0 for x in whole.markets if x not in probabilities})
        if event.legs:
            said = [probabilities[market] for market in event.markets]
            mended |= zip(event.markets, event.coherent(said), strict=True)
    return mended
