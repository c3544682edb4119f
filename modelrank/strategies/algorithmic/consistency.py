"""An algorithm that bets against contradictory prices on thresholds of the same figure.

If "above 5" is priced higher than "above 4", for example, both cannot be right. The algorithm
forecasts the nearest prices that are consistent.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from modelrank.stats.coherence import TOLERANCE, coherent_ladder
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
    prices = [market.price for _, market in ladder]
    fitted = coherent_ladder(prices, [(rung.threshold, rung.direction) for rung, _ in ladder])
    reason = "Its price contradicts another rung's; this is the nearest consistent one."
    return {
        market.id: View(mended, reason)
        for (_, market), mended in zip(ladder, fitted, strict=True)
        if abs(mended - market.price) > TOLERANCE
    }
