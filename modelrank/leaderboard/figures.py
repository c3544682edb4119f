"""One model's figures from the facts. docs/method.md states each rule."""

from dataclasses import dataclass

import numpy as np

from modelrank.leaderboard.facts import Bets, Calls, Facts, Flags, Markets
from modelrank.market.pool import Pool, sale_value
from modelrank.stats.scores import Floats, brier, log_loss, time_weights

# Net holdings below this are rounding, left by buying and selling the same shares.
FLAT = 1e-9


@dataclass(frozen=True)
class Profits:
    """By market."""

    resolved: Floats
    total: Floats
    unwind: Floats
    liquidation: Floats


@dataclass(frozen=True)
class Quality:
    forecasts: int = 0
    brier: float | None = None
    log_loss: float | None = None
    calibrated_brier: float | None = None
    calibrated_log_loss: float | None = None
    market_brier: float | None = None
    market_log_loss: float | None = None


def profits(bets: Bets, mine: Flags, markets: Markets) -> Profits:
    def by_market(values: Floats) -> Floats:
        return np.bincount(bets.market[mine], values[mine], len(markets.price)).astype(float)

    yes, no = by_market(bets.shares * bets.yes), by_market(bets.shares * ~bets.yes)
    stakes = by_market(bets.stake)
    at_outcome = np.nan_to_num(yes * markets.yes_pays + no * (1 - markets.yes_pays) - stakes)
    at_price = yes * markets.price + no * (1 - markets.price) - stakes
    sold = np.minimum(yes, no) - stakes
    for market in np.flatnonzero((yes != no) & ~markets.paid):
        pool, net = (
            Pool.at(markets.price[market], markets.liquidity[market]),
            yes[market] - no[market],
        )
        sold[market] += sale_value(pool, "YES" if net > 0 else "NO", abs(net))
    sold = np.minimum(sold, at_price)  # true exactly, but not always after rounding
    return Profits(
        resolved=np.where(markets.decided, at_outcome, 0.0),
        total=np.where(markets.decided, at_outcome, at_price),
        unwind=np.where(markets.decided, at_outcome, sold),
        liquidation=np.where(markets.paid, at_outcome, sold),
    )


def wins(bets: Bets, mine: Flags, markets: Markets) -> tuple[int, int]:
    """Net holdings on the right side, and all that were decided YES or NO."""
    mine = mine & markets.scored[bets.market]
    count = max(len(markets.price), 1)
    pairs, index = np.unique(bets.strategy[mine] * count + bets.market[mine], return_inverse=True)
    net = np.bincount(index, np.where(bets.yes, bets.shares, -bets.shares)[mine], len(pairs))
    held = np.abs(net) > FLAT
    right = (net > 0) == (markets.yes_pays[pairs % count] == 1)
    return int((held & right).sum()), int(held.sum())


def forecast_weights(facts: Facts) -> Floats:
    """Zero for a forecast that is not scored. Set before any exclusion."""
    forecasts, markets = facts.forecasts, facts.markets
    end = markets.decided_at[forecasts.market]
    scored = markets.scored[forecasts.market] & (forecasts.time < end)
    series = forecasts.strategy * len(markets.price) + forecasts.market
    weights = np.zeros(len(scored))
    weights[scored] = time_weights(series[scored], forecasts.time[scored], end[scored])
    return weights


def quality(facts: Facts, mine: Flags, weights: Floats) -> Quality:
    mine = mine & (weights > 0)
    if not mine.any():
        return Quality()
    forecasts = facts.forecasts
    outcome = facts.markets.yes_pays[forecasts.market[mine]]
    scores = (
        float(np.average(score(probability[mine], outcome), weights=weights[mine]))
        for probability in (forecasts.raw, forecasts.calibrated, forecasts.price)
        for score in (brier, log_loss)
    )
    return Quality(int(mine.sum()), *scores)


def spend(calls: Calls, answered: Flags) -> float | None:
    """Mean measured cost × answered calls, so that a call of unknown cost is not free."""
    measured = calls.cost[answered & ~np.isnan(calls.cost)]
    return float(measured.mean() * answered.sum()) if len(measured) else None
