"""Works out a model's figures, together with the resampled draws that give their intervals."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from modelrank.leaderboard import figures
from modelrank.leaderboard.facts import Markets, Scored
from modelrank.leaderboard.figures import Holdings
from modelrank.stats.intervals import SLOTS, Estimate, Interval, resample_ratios, resample_sums
from modelrank.stats.scores import Floats, Ints

PER_USD = ("resolved", "total", "unwind")
Columns = dict[str, Floats]


@dataclass
class Estimates:
    """Collects figures by name: each one's value, and the bootstrap draws that give its interval.

    `stream` seeds the draws. A figure that rests on a single group of related markets has no draws
    and no interval.
    """

    stream: int
    values: dict[str, float] = field(default_factory=dict)
    drawn: dict[str, Estimate] = field(default_factory=dict)

    def intervals(self) -> dict[str, Interval]:
        found = {name: estimate.interval() for name, estimate in self.drawn.items()}
        losses = {name: ends for name, ends in found.items() if name.endswith("log_loss")}
        return found | {name: Interval(max(low, 0.0), high) for name, (low, high) in losses.items()}

    def add_profits(self, held: Holdings, markets: Markets, spend: float | None) -> None:
        profits = figures.profits(held, markets)
        groups = markets.group[held.market]
        self.values |= {name: float(profit.sum()) for name, profit in profits.items()}
        decided = markets.decided[held.market]
        limits = figures.worst_and_best(held)
        resolved = {"resolved": profits.pop("resolved")[decided]}
        self._draw_sums(resolved, groups[decided], limits[:, decided])
        self._draw_sums(profits, groups, limits)
        if spend:
            self.values["resolved_per_usd"] = self.values["resolved"] / spend
            self.values["total_per_usd"] = self.values["total"] / spend
            self.values["unwind_per_usd"] = self.values["unwind"] / spend
            drawn = [name for name in PER_USD if name in self.drawn]
            self.drawn |= {f"{name}_per_usd": self.drawn[name].times(1 / spend) for name in drawn}

    def add_shares(self, columns: Columns, weights: Floats, groups: Ints) -> None:
        """Adds the weighted mean of each column, whose values must lie between 0 and 1."""
        weighted = self._add_means(columns, weights)
        if _several(groups):
            self._keep(columns, resample_ratios(weighted, weights, groups, (0.0, 1.0), self.stream))

    def add_scores(
        self, score: Callable[[Scored, Floats], Columns], forecasts: Scored, markets: Markets
    ) -> None:
        """Adds the mean of each score that `score` returns for the forecasts and their outcomes."""
        outcome = markets.yes_pays[forecasts.market]
        groups = markets.group[forecasts.market]
        weights = forecasts.weight
        found = score(forecasts, outcome)
        briers = {name: found.pop(name) for name in list(found) if name.endswith("brier")}
        self.add_shares(briers, weights, groups)
        weighted = self._add_means(found, weights)
        if _several(groups):
            otherwise = score(forecasts, 1 - outcome)
            reach = [_reach(name, x, otherwise[name], weights) for name, x in found.items()]
            self._keep(found, resample_ratios(weighted, weights, groups, None, self.stream, reach))

    def _add_means(self, columns: Columns, weights: Floats) -> list[Floats]:
        weighted = {name: column * weights for name, column in columns.items()}
        if len(weights):
            self.values |= {name: float(x.sum() / weights.sum()) for name, x in weighted.items()}
        return list(weighted.values())

    def _draw_sums(self, columns: Columns, groups: Ints, limits: Floats) -> None:
        if _several(groups):
            reach = limits.sum(axis=1)
            self._keep(columns, resample_sums(list(columns.values()), groups, self.stream, reach))

    def _keep(self, names: Iterable[str], estimates: list[Estimate]) -> None:
        for name, estimate in zip(names, estimates, strict=True):
            self.drawn[name] = Estimate(self.values[name], estimate.draws)


def _reach(name: str, scores: Floats, otherwise: Floats, weights: Floats) -> Floats:
    """Returns the lowest and the highest mean score that other outcomes could have given."""
    if name.endswith("log_loss"):
        # Go only half way to the other outcome's score. A confident miss has so large a log loss
        # that the whole way would make the intervals too wide.
        otherwise = (scores + otherwise) / 2
    ends = np.minimum(scores, otherwise), np.maximum(scores, otherwise)
    return np.array([np.average(end, weights=weights) for end in ends])


def _several(groups: Ints) -> bool:
    """Returns whether there are at least two groups of markets to resample.

    Groups whose numbers are equal modulo SLOTS share a random weight, and so count as one.
    """
    return bool((groups % SLOTS != groups[:1] % SLOTS).any())
