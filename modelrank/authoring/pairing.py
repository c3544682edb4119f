"""Works out which of two strategies or settings did better, and how sure that is.

The two *sides* are compared on the same markets. Each group of related markets counts as one piece
of evidence in the intervals.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import fsum
from typing import Any

from modelrank.authoring import results
from modelrank.authoring.results import Scorable, Weaknesses, weaknesses_of
from modelrank.ledger.database import Ledger
from modelrank.stats.intervals import Estimate, Interval, estimate_mean, estimate_sum, interval_of


@dataclass(frozen=True)
class PairedFigure:
    """One figure, such as the Brier score, for each of the two things compared, a and b.

    `difference` is b − a. `verdict` is the better side, a or b, or else same, unclear or too early.
    """

    a: float | None
    b: float | None
    difference: float | None
    interval: Interval | None
    groups: int
    verdict: str


@dataclass(frozen=True)
class Pairing:
    """The result of a comparison.

    `bets` counts the bets of each of the two compared. It holds None if the comparison only
    forecast and did not trade, and the only figure is then the Brier score.
    """

    forecasts: int
    market_brier: float | None
    figures: dict[str, PairedFigure]
    weaknesses: tuple[Weaknesses, Weaknesses]
    bets: tuple[int | None, int | None] = (None, None)


def pair_forecasts(a: Sequence[Scorable], b: Sequence[Scorable], min_groups: int) -> Pairing:
    """Compares two sides by Brier score, on only the forecasts that both made."""
    ours, theirs = _shared(a, b)
    price = results.mean_brier(ours, "price")
    weak = weaknesses_of(ours, min_groups), weaknesses_of(theirs, min_groups)
    return Pairing(len(ours), price, {"brier": _brier(ours, theirs, "raw", min_groups)}, weak)


def pair_ledgers(a: Ledger, b: Ledger, min_groups: int) -> Pairing:
    """Compares two replays by raw and calibrated Brier score, and by the profit of every bet."""
    with a.read() as first, b.read() as second:
        bets_a, mana_a = results.profits(first)
        bets_b, mana_b = results.profits(second)
        made = results.scorable(first), results.scorable(second)
    pairing = pair_forecasts(*made, min_groups)
    groups = {forecast.group for side in made for forecast in side}
    figures = {
        "resolved": _resolved(mana_a, mana_b, groups, min_groups),
        **pairing.figures,
        "calibrated_brier": _brier(*_shared(*made), "calibrated", min_groups),
    }
    return replace(pairing, figures=figures, bets=(bets_a, bets_b))


def _shared(a: Sequence[Scorable], b: Sequence[Scorable]) -> tuple[list[Scorable], list[Scorable]]:
    first, second = _keyed(a), _keyed(b)
    keys = [key for key in first if key in second]
    return [first[key] for key in keys], [second[key] for key in keys]


def _keyed(forecasts: Sequence[Scorable]) -> dict[Any, Scorable]:
    """Returns the forecasts by a key that matches each with its counterpart in the other run.

    The key includes a count, since recorded data may hold several forecasts of one strategy and
    market at one instant.
    """
    seen, keyed = Counter[Any](), {}
    for forecast in forecasts:
        key = forecast.strategy, forecast.market, forecast.time
        seen[key] += 1
        keyed[key, seen[key]] = forecast
    return keyed


def _resolved(
    a: Mapping[str, float], b: Mapping[str, float], forecast: set[str], min_groups: int
) -> PairedFigure:
    # Related markets that were forecast but that neither run bet on still count, as a gap of zero.
    gains = [b.get(group, 0.0) - a.get(group, 0.0) for group in sorted({*forecast, *a, *b})]
    lead = estimate_sum(gains)
    totals = fsum(a.values()), fsum(b.values())
    verdict = _verdict(lead, len(gains) >= min_groups, above="b", below="a")
    return PairedFigure(*totals, totals[1] - totals[0], interval_of(lead), len(gains), verdict)


def _brier(a: Sequence[Scorable], b: Sequence[Scorable], of: str, min_groups: int) -> PairedFigure:
    weight, groups = results.weights(a), [forecast.group for forecast in a]
    first, second = results.briers(a, of), results.briers(b, of)
    lead = estimate_mean(second - first, groups, weight)
    count = len(set(groups))
    of_a, of_b, gap = (results.mean(scores, weight) for scores in (first, second, second - first))
    verdict = _verdict(lead, count >= min_groups, above="a", below="b")
    return PairedFigure(of_a, of_b, gap, interval_of(lead), count, verdict)


def _verdict(lead: Estimate | None, enough: bool, *, above: str, below: str) -> str:
    """Returns `above` or `below` if the interval of `lead` lies wholly above or below zero.

    Otherwise it returns "same", "too early" or "unclear". The interval is not widened for repeated
    looks, as the leaderboard's is, since a comparison is read only once.
    """
    ends = interval_of(lead)
    if ends == (0, 0):
        return "same"
    if ends is None or not enough:
        return "too early"
    if ends.low > 0:
        return above
    return below if ends.high < 0 else "unclear"
