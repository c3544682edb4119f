"""Holds the arithmetic of the board's figures. method.md states each rule."""

from dataclasses import dataclass

import numpy as np

from modelrank.leaderboard.facts import Bets, Flags, Markets, Scored
from modelrank.stats.scores import Floats, Ints, brier, log_loss

# Net holdings below this are rounding, left by buying and selling the same shares.
FLAT = 1e-9


@dataclass(frozen=True)
class Holdings:
    """Bets summed by market, or by strategy and market. `price` is that before the first bet."""

    strategy: Ints
    market: Ints
    yes: Floats
    no: Floats
    stakes: Floats
    price: Floats


def holdings(bets: Bets, markets: Markets, *, by_strategy: bool = False) -> Holdings:
    keys = bets.market + bets.strategy * len(markets.price) if by_strategy else bets.market
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    amounts = bets.shares * bets.yes, bets.shares * ~bets.yes, bets.stake
    yes, no, stakes = (np.bincount(index, amount).astype(float) for amount in amounts)
    return Holdings(bets.strategy[first], bets.market[first], yes, no, stakes, bets.price[first])


def marked(held: Holdings, markets: Markets) -> dict[str, Floats]:
    """Returns each holding's profit in two ways, as "resolved" and as "total".

    Both are the profit at the outcome once the market is decided. Until then "resolved" is 0, and
    "total" uses today's price. The sums are the same however the bets are split into holdings.
    """
    decided = markets.decided[held.market]
    at_outcome = np.nan_to_num(_profit(held, markets.yes_pays))
    return {
        "resolved": np.where(decided, at_outcome, 0.0),
        "total": np.where(decided, at_outcome, _profit(held, markets.price)),
    }


def profits(held: Holdings, markets: Markets) -> dict[str, Floats]:
    """Returns each holding's Resolved, Total, Unwind and Liquidation, as method.md defines them."""
    found, sold = marked(held, markets), _sold(held, markets)
    return found | {
        "unwind": np.where(markets.decided[held.market], found["resolved"], sold),
        "liquidation": np.where(markets.paid[held.market], found["resolved"], sold),
    }


def exposure(held: Holdings, markets: Markets) -> Floats:
    """Returns the most that each holding can still lose."""
    return np.where(markets.decided[held.market], 0.0, np.maximum(-worst_and_best(held)[0], 0.0))


def worst_and_best(held: Holdings) -> Floats:
    """Returns two rows: each holding's profit under its worst outcome, and under its best."""
    pays: Floats = np.array([np.minimum(held.yes, held.no), np.maximum(held.yes, held.no)])
    return pays - held.stakes


def _profit(held: Holdings, yes_value: Floats) -> Floats:
    value = yes_value[held.market]
    return held.yes * value + held.no * (1 - value) - held.stakes


def _sold(held: Holdings, markets: Markets) -> Floats:
    """Returns each holding's profit if it were sold to the automated market maker today.

    This repeats `market.amm.sale_value` for whole arrays, since a call for each would be slow.
    """
    price, liquidity = markets.price[held.market], markets.liquidity[held.market]
    odds, net = np.sqrt(price / (1 - price)), np.abs(held.yes - held.no)
    other = liquidity * np.where(held.yes > held.no, odds, 1 / odds)
    own = liquidity**2 / other
    root = np.hypot(own + net - other, 2 * liquidity)
    sold = (
        np.minimum(held.yes, held.no) + 2 * other * net / (own + other + net + root) - held.stakes
    )
    return np.minimum(sold, _profit(held, markets.price))  # true exactly, but not after rounding


def wins(bets: Bets, markets: Markets) -> tuple[Ints, dict[str, Floats]]:
    """Returns the market of each net holding that is decided YES or NO, and two arrays by name.

    "win_rate" tells whether the holding won, and "favourite_win_rate" whether the favourite did.
    """
    held = holdings(bets.where(markets.scored[bets.market]), markets, by_strategy=True)
    kept: Flags = np.abs(held.yes - held.no) > FLAT
    winner = 2 * markets.yes_pays[held.market] - 1
    # An even price has no favourite, and counts half.
    leanings = {"win_rate": held.yes - held.no, "favourite_win_rate": held.price - 0.5}
    won = {name: (1 + np.sign(leaning) * winner)[kept] / 2 for name, leaning in leanings.items()}
    return held.market[kept], won


def scores(forecasts: Scored, outcome: Floats) -> dict[str, Floats]:
    """Returns each forecast's scores, by name. Skill is above zero where it beat the price."""
    sources = {"": forecasts.raw, "calibrated_": forecasts.calibrated, "market_": forecasts.price}
    found = {
        prefix + score.__name__: score(probability, outcome)
        for prefix, probability in sources.items()
        for score in (brier, log_loss)
    }
    return found | {
        "skill": found["market_brier"] - found["brier"],
        "calibrated_skill": found["market_brier"] - found["calibrated_brier"],
    }
