"""Computes each model's results on the grid, and two baselines: always long, and a coin flip."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from modelrank.grid.calibration import EDGES, gap_and_brier
from modelrank.grid.calls import ABSENT, INVALID, OK
from modelrank.grid.rates import Rate, TimeBlocks, accuracy_leads
from modelrank.grid.settlement import BOTH, EXPIRY, STOP, TARGET, ScoredCalls
from modelrank.stats.intervals import TAIL
from modelrank.stats.ranks import rank


@dataclass(frozen=True)
class GridStanding:
    """One model's results on the grid.

    `hits_per_usd` is its right forecasts for each dollar spent on the settled questions. `stopped`
    includes `both_touched`, the trades in which one candle touched both the target and the stop.
    `waiting` counts answers whose candles are missing. `rank_range` is its best and worst possible
    rank by accuracy, and is None without a trade or in a snapshot that was stored without ranks.
    """

    model: str
    accuracy: Rate
    profit: float
    calibration_gap: Rate
    brier: Rate
    spend_usd: float | None
    hits_per_usd: Rate
    took_profit: int
    stopped: int
    both_touched: int
    expired: int
    sideways: int
    invalid: int
    absent: int
    waiting: int
    rank_range: tuple[int, int] | None = None


@dataclass(frozen=True)
class References:
    """The accuracy of two baselines that each answer every settled question once.

    The coin flip's interval is the range in which 95% of a fair coin's runs would fall.
    """

    always_long: Rate
    coin_flip: Rate


def standings(scored: ScoredCalls) -> list[GridStanding]:
    """Returns each model's standing, the most accurate first."""
    trades = scored[scored.traded]
    ranking = rank(np.unique(trades.model).tolist(), accuracy_leads(trades))
    ranks = {model: ranking.rank_range(model) for model in ranking.entrants}
    rows = [
        _standing(scored.models[model], own, ranks.get(model))
        for model, own in scored.split(scored.model)
    ]
    return sorted(rows, key=lambda s: (not s.accuracy.n, -(s.accuracy.value or 0), s.model))


def accuracy(scored: ScoredCalls) -> Rate:
    trades = scored[scored.traded]
    return TimeBlocks(trades).mean(trades.hit)


def _standing(name: str, own: ScoredCalls, rank_range: tuple[int, int] | None) -> GridStanding:
    rate = accuracy(own)
    gap, brier = gap_and_brier(own[own.traded & (own.confidence >= EDGES[0])])
    exits = np.bincount(own.exit, minlength=EXPIRY + 1).tolist()
    spend = float(own.cost[own.priced].sum())
    return GridStanding(
        model=name,
        accuracy=rate,
        profit=float(own.profit.sum()),
        calibration_gap=gap,
        brier=brier,
        spend_usd=None if np.isnan(spend) else spend,
        hits_per_usd=rate.times(rate.n / spend) if spend > 0 else Rate(),
        took_profit=exits[TARGET],
        stopped=exits[STOP] + exits[BOTH],
        both_touched=exits[BOTH],
        expired=exits[EXPIRY],
        sideways=int((own.settled & ~own.traded).sum()),
        invalid=int((own.status == INVALID).sum()),
        absent=int((own.status == ABSENT).sum()),
        waiting=int(((own.status == OK) & ~own.priced).sum()),
        rank_range=rank_range,
    )


def references(scored: ScoredCalls) -> References:
    rows = np.flatnonzero(scored.settled)
    asked = scored[rows[np.unique(scored.question[rows], return_index=True)[1]]]
    if not len(asked):
        return References(Rate(), Rate())
    moved, n = int(np.count_nonzero(asked.move)), len(asked)
    reach = NormalDist().inv_cdf(1 - TAIL) * moved**0.5
    ends = max(0, moved - reach) / (2 * n), min(2 * moved, moved + reach) / (2 * n)
    return References(TimeBlocks(asked).mean(asked.move > 0), Rate(moved / (2 * n), n, ends, n))
