"""What an author should mend: a strategy's worst forecasts, and its habits.

A *miss* is a forecast whose Brier score was worse than the price's. A *habit* is a bias whose 95%
interval, by group of related markets, leaves out zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelrank.authoring import results
from modelrank.authoring.results import Scorable
from modelrank.display.formats import count, percent
from modelrank.stats.intervals import estimate_mean, interval_of
from modelrank.stats.scores import Floats

MISSES_LISTED = 5


@dataclass(frozen=True)
class Miss:
    """A forecast that did worse than the price. `loss` is its Brier score less the price's."""

    market: str
    question: str
    probability: float
    price: float
    outcome: str
    reason: str
    loss: float


@dataclass(frozen=True)
class Weaknesses:
    """A strategy's worst forecasts, and the biases that its record shows clearly.

    `habits` may hold "too bold" or "too timid", and "leans to YES" or "leans to NO". `summary` says
    the same in sentences, with the figures.
    """

    misses: list[Miss]
    habits: list[str]
    summary: list[str]


def weaknesses_of(forecasts: Sequence[Scorable], min_groups: int) -> Weaknesses:
    groups = [forecast.group for forecast in forecasts]
    misses = _worst_misses(forecasts)
    if len(set(groups)) < min_groups:
        had = count(len(set(groups)), "resolved group")
        return Weaknesses(
            misses, [], [f"Too early to name a habit: {had}, of {min_groups} needed."]
        )

    weight = results.weights(forecasts)
    said = np.array([forecast.raw for forecast in forecasts])
    happened = np.array([forecast.outcome == "YES" for forecast in forecasts], float)
    # The side that a forecast favours is 1 for YES and -1 for NO. A forecast of 50% has none.
    side = np.sign(said - 0.5)
    sureness = 0.5 + side * (said - 0.5)
    was_right = 0.5 + side * (happened - 0.5)

    def habit(errors: Floats, above: str, below: str) -> str | None:
        ends = interval_of(estimate_mean(errors, groups, weight))
        if ends is None or ends.low <= 0 <= ends.high:
            return None
        return above if ends.low > 0 else below

    def average(values: Floats) -> str:
        return percent(results.mean(values, weight))

    boldness = habit(sureness - was_right, "too bold", "too timid")
    lean = habit(said - happened, "leans to YES", "leans to NO")
    summary = [
        f"It is {boldness or 'not clearly too bold or too timid'}: it gave the side that it "
        f"favoured {average(sureness)} on average, and that side won {average(was_right)}.",
        f"It {lean or 'has no clear lean'}: it gave YES {average(said)} on average, "
        f"and {average(happened)} ended YES.",
    ]
    return Weaknesses(misses, [name for name in (boldness, lean) if name], summary)


def _worst_misses(forecasts: Sequence[Scorable]) -> list[Miss]:
    """Returns the forecasts that did worst against the price, the worst first.

    Only one is taken from each group of related markets, so that one event cannot fill the list.
    """
    losses = results.briers(forecasts, "raw") - results.briers(forecasts, "price")
    worst: dict[str, Miss] = {}
    for index in np.argsort(-losses, kind="stable"):
        loss = round(float(losses[index]), 9)
        if loss <= 0 or len(worst) == MISSES_LISTED:
            break
        x = forecasts[index]
        miss = Miss(x.market, x.question, x.raw, x.price, x.outcome, x.reason, loss)
        worst.setdefault(x.group, miss)
    return list(worst.values())
