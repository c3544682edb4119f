"""Verdicts read after every day of a growing record, for many runs.

The product works a margin out from all its rows. Here running sums give it for every day at once,
and tests/leaderboard/test_simulation.py holds the two together.
"""

import random
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb, sqrt

import numpy as np

from benchmarks.worlds import CORRELATION, SETTINGS, Forecaster, Population, Question
from modelrank.leaderboard import figures
from modelrank.leaderboard.answers import scores
from modelrank.stats.margins import ALPHA, MIN_GROUPS, boundary

GROUPS_A_DAY = 5
READINGS = 400


@dataclass(frozen=True)
class Plays:
    """Sums for each play of a group, with a column for each model.

    `risk` holds, for each two models, the sum over markets of their swings × p × (1 − p).
    """

    markets: np.ndarray
    score: np.ndarray
    size: np.ndarray
    risk: np.ndarray

    @classmethod
    def of(cls, play, score, size, swing, price) -> "Plays":
        """From a row for each market, in the order of `play`."""
        _, starts, markets = np.unique(play, return_index=True, return_counts=True)
        at_risk = swing * np.sqrt(price * (1 - price))
        columns = score, size, at_risk[:, :, None] * at_risk[:, None, :]
        return cls(markets, *(np.add.reduceat(column, starts) for column in columns))

    @property
    def truth(self) -> np.ndarray:
        return self.score.sum(axis=0) / self.size.sum(axis=0)

    def tied(self) -> "Plays":
        """With every model's true figure moved to zero, so that any leader is a false one."""
        return replace(self, score=self.score - self.truth * self.size)

    def drawn(self, groups: int, rng: np.random.Generator) -> "Plays":
        chosen = rng.integers(len(self.markets), size=groups)
        return Plays(*(column[chosen] for column in vars(self).values()))


def real_bets(population: Population) -> Plays:
    markets = population.markets
    score, size, swing, price = np.zeros((4, len(markets.group), len(population.members)))
    for column, model in enumerate(population.members):
        own = population.record.of_model(model)
        held, charges = figures.holdings(own.bets, markets), own.charges
        score[held.market, column] = figures.marked(held, markets)["resolved"]
        swing[held.market, column] = held.yes - held.no
        price[held.market, column] = held.price
        np.add.at(size[:, column], charges.market, charges.call_cost / charges.markets_asked)
    return Plays.of(*(x[markets.scored] for x in (markets.group, score, size, swing, price)))


def panels(
    groups: list[list[Question]], forecasters: list[Forecaster], plays: int, seed: int
) -> dict[str, Plays]:
    """By skill and by paper profit, with each market's panel at its first tradable price."""
    rng, band, rows = random.Random(seed), SETTINGS.sizing, []
    for play, group in enumerate(groups * plays):
        common = [[rng.gauss(0, sqrt(CORRELATION)) for _ in range(2)] for _ in forecasters]
        for question in group:
            prices = (price for _, price in sorted(question.prices.items()))
            price = next((p for p in prices if band.min_open_price <= p <= band.max_open_price), 0)
            if price and question.outcome is not None:
                errors = ([x + rng.gauss(0, sqrt(1 - CORRELATION)) for x in own] for own in common)
                said = [
                    forecaster.forecast(price, question.outcome == 1, *error)
                    for forecaster, error in zip(forecasters, errors, strict=True)
                ]
                rows.append((play, price, question.outcome, *said))
    table = np.array(rows)
    price, outcome, said = table[:, 1:2], table[:, 2:3], table[:, 3:]
    found = scores(said, price, outcome)
    return {
        name: Plays.of(table[:, 0], found[name], np.ones_like(said), found[f"{name}_swing"], price)
        for name in ("skill", "paper_profit")
    }


def running_leads(run: Plays, a: int, b: int, every: int) -> tuple[np.ndarray, ...]:
    """A's lead over B, its variance and its groups, after each `every` groups."""

    def so_far(column: np.ndarray) -> np.ndarray:
        return column.cumsum(axis=0)[every - 1 :: every]

    score, size = run.score[:, [a, b]], run.size[:, [a, b]]
    total = np.maximum(so_far(size), 1e-12)
    figure = so_far(score) / total
    signed = np.array([1, -1]) / total
    sums = np.hstack([score, size])
    weights = np.hstack([signed, -signed * figure])
    seen = np.einsum("ti,tij,tj->t", weights, so_far(sums[:, :, None] * sums[:, None]), weights)
    expected = np.einsum("ti,tij,tj->t", signed, so_far(run.risk[:, [a, b]][:, :, [a, b]]), signed)
    return figure[:, 0] - figure[:, 1], np.maximum(seen, expected), so_far(size > 0).min(axis=1)


def is_clear(run: Plays, a: int, b: int, every: int, boundaries: np.ndarray) -> np.ndarray:
    """At each reading: 1 where A is clearly ahead of B, -1 where behind, and otherwise 0.

    `boundaries` is by the number of groups, with a row for each risk that is asked about.
    """
    lead, variance, groups = running_leads(run, a, b, every)
    error = np.where((groups >= MIN_GROUPS) & (variance > 0), variance, np.inf) ** 0.5
    return np.sign(lead).astype(int) * (np.abs(lead) > boundaries[..., groups] * error)


def _boundaries(groups: int, alpha: float) -> np.ndarray:
    return np.array([boundary(max(n, 1), alpha) for n in range(groups + 1)])


def false_verdicts(plays: Plays, runs: int, seed: int) -> tuple[float, float]:
    """In a year of daily readings: the runs with ever a leader, and ever one above another."""
    rng = np.random.default_rng(seed)
    tied = plays.tied()
    models = plays.score.shape[1]
    groups = 365 * GROUPS_A_DAY
    boundaries = np.array([_boundaries(groups, x) for x in (ALPHA, ALPHA / comb(models, 2))])
    found = []
    for _ in range(runs):
        run = tied.drawn(groups, rng)
        beaten = np.zeros((models, 365), int)
        apart = False
        for a, b in combinations(range(models), 2):
            alone, among_all = is_clear(run, a, b, GROUPS_A_DAY, boundaries)
            beaten[a] += alone > 0
            beaten[b] += alone < 0
            apart |= among_all.any()
        has_leader = (beaten == models - 1).any()
        found.append((has_leader, apart or has_leader))
    return tuple(np.mean(found, axis=0))


def markets_until_named(
    plays: Plays, share: float, runs: int, seed: int, most_groups: int = 2000
) -> int | None:
    """Until that share of the runs has named the first model."""
    rng = np.random.default_rng(seed)
    every = most_groups // READINGS
    boundaries = _boundaries(most_groups, ALPHA)
    rivals = range(1, plays.score.shape[1])
    named = np.zeros(READINGS)
    for _ in range(runs):
        run = plays.drawn(most_groups, rng)
        leads = np.all([is_clear(run, 0, x, every, boundaries) > 0 for x in rivals], axis=0)
        named += np.logical_or.accumulate(leads)
    enough = named >= share * runs
    return round((enough.argmax() + 1) * every * plays.markets.mean()) if enough.any() else None
