"""A record's figures, each with the draws that its interval and its comparisons come from."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from modelrank.leaderboard import figures
from modelrank.leaderboard.facts import Markets
from modelrank.leaderboard.figures import Holdings
from modelrank.stats.intervals import Estimate, Interval, resample_ratios, resample_sums
from modelrank.stats.scores import Floats, Ints

PER_USD = ("resolved", "total", "unwind")


@dataclass
class Estimates:
    """A figure that rests on a single group has a value and no interval."""

    stream: int
    values: dict[str, float] = field(default_factory=dict)
    drawn: dict[str, Estimate] = field(default_factory=dict)

    def intervals(self) -> dict[str, Interval]:
        found = {name: estimate.interval() for name, estimate in self.drawn.items()}
        losses = {name: ends for name, ends in found.items() if name.endswith("log_loss")}
        return found | {name: Interval(max(low, 0.0), high) for name, (low, high) in losses.items()}

    def add_profits(self, held: Holdings, markets: Markets, spend: float | None) -> None:
        profits, groups = figures.profits(held, markets), markets.group[held.market]
        self.values |= {name: float(profit.sum()) for name, profit in profits.items()}
        decided = markets.decided[held.market]
        self._draw_sums({"resolved": profits.pop("resolved")[decided]}, groups[decided])
        self._draw_sums(profits, groups)
        if spend:
            self.values |= {f"{name}_per_usd": self.values[name] / spend for name in PER_USD}
            drawn = [name for name in PER_USD if name in self.drawn]
            self.drawn |= {f"{name}_per_usd": self.drawn[name].times(1 / spend) for name in drawn}

    def add_means(self, columns: dict[str, Floats], weights: Floats, groups: Ints) -> None:
        if not len(groups):
            return
        self.values |= {k: float(np.average(x, weights=weights)) for k, x in columns.items()}
        shares = [name for name in columns if name.endswith(("rate", "brier"))]
        others = [name for name in columns if name not in shares]
        for names, extremes in ((shares, (0.0, 1.0)), (others, None)):
            if names and _several(groups):
                weighted = [columns[name] * weights for name in names]
                self._keep(names, resample_ratios(weighted, weights, groups, extremes, self.stream))

    def _draw_sums(self, columns: dict[str, Floats], groups: Ints) -> None:
        if _several(groups):
            self._keep(columns, resample_sums(list(columns.values()), groups, self.stream))

    def _keep(self, names: Iterable[str], estimates: list[Estimate]) -> None:
        for name, estimate in zip(names, estimates, strict=True):
            self.drawn[name] = Estimate(self.values[name], estimate.draws)


def _several(groups: Ints) -> bool:
    return bool((groups != groups[:1]).any())
