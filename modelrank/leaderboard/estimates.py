"""A record's figures, each with the draws that its interval and its comparisons come from."""

from dataclasses import dataclass, field

from modelrank.leaderboard import figures
from modelrank.leaderboard.facts import Markets
from modelrank.leaderboard.figures import Holdings
from modelrank.stats.intervals import Estimate, Interval, resample_ratio, resample_sum
from modelrank.stats.scores import Floats, Ints

PER_USD = ("resolved", "total", "unwind")


@dataclass
class Estimates:
    """A figure that rests on a single group has a value and no interval."""

    stream: int
    values: dict[str, float] = field(default_factory=dict)
    drawn: dict[str, Estimate] = field(default_factory=dict)

    def intervals(self) -> dict[str, Interval]:
        return {name: estimate.interval() for name, estimate in self.drawn.items()}

    def add_profits(self, held: Holdings, markets: Markets, spend: float | None) -> None:
        for name, profit in figures.profits(held, markets).items():
            counted = markets.decided[held.market] | (name != "resolved")
            groups = markets.group[held.market[counted]]
            self.values[name] = float(profit.sum())
            if _several(groups):
                self.drawn[name] = resample_sum(profit[counted], groups, None, self.stream)
            if spend and name in PER_USD:
                self.values[f"{name}_per_usd"] = self.values[name] / spend
                if name in self.drawn:
                    self.drawn[f"{name}_per_usd"] = self.drawn[name].times(1 / spend)

    def add_means(self, columns: dict[str, Floats], weights: Floats, groups: Ints) -> None:
        if not len(groups):
            return
        for name, values in columns.items():
            extremes = (0.0, 1.0) if name.endswith(("rate", "brier")) else None
            mean = resample_ratio(values * weights, weights, groups, extremes, self.stream)
            self.values[name] = mean.value
            if _several(groups):
                self.drawn[name] = mean


def _several(groups: Ints) -> bool:
    return bool((groups != groups[:1]).any())
