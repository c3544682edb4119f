"""Trading a ladder whose prices contradict one another."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from modelrank.strategies.algorithm import Algorithm, Market, Rung, Situation, View


class LadderConsistency(Algorithm):
    def wants(self, market: Market) -> bool:
        return market.rung is not None

    def forecast(self, situation: Situation) -> dict[str, View]:
        ladders = defaultdict(list)
        for market in situation.markets:
            if market.rung:
                figure = replace(market.rung, threshold=0.0, direction="")
                ladders[market.group, figure].append((market.rung, market))
        return {key: view for ladder in ladders.values() for key, view in _mend(ladder).items()}


def _mend(ladder: Sequence[tuple[Rung, Market]]) -> dict[str, View]:
    """The nearest prices under which clearing a higher threshold is never the likelier."""
    # NO on "below t" means "t or more", which is a lower bar than "above t".
    ordered = sorted(ladder, key=lambda pair: (pair[0].threshold, pair[0].direction == "above"))
    chances = [_of_clearing(rung, market.price) for rung, market in ordered]
    if all(lower >= higher for lower, higher in pairwise(chances)):
        return {}
    from sklearn.isotonic import isotonic_regression

    fitted = isotonic_regression(chances, increasing=False)
    reason = "Its price contradicts another rung's; this is the nearest consistent one."
    return {
        market.id: View(_of_clearing(rung, float(mended)), reason)
        for (rung, market), chance, mended in zip(ordered, chances, fitted, strict=True)
        if abs(mended - chance) > 1e-9
    }


def _of_clearing(rung: Rung, probability: float) -> float:
    """Between the chance of YES and the chance that the figure is on the high side, either way."""
    return probability if rung.direction == "above" else 1 - probability
