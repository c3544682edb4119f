"""Paper profit: what a probability would win if it were the only bet of a fresh strategy."""

import numpy as np

from modelrank.config.trading import Exchange, Sizing, Strategies
from modelrank.market.amm import MAX_PRICE, MIN_PRICE, SLACK
from modelrank.stats.scores import Floats

# The defaults and never the settings, so that paper profit means the same on every ledger.
RULES = Sizing()
BANKROLL = Strategies().starting_cash
LIQUIDITY = Exchange().liquidity


def paper_profits(probability: Floats, price: Floats) -> tuple[Floats, Floats]:
    """Returns the paper profit of each probability if the outcome is YES, and if it is NO.

    This repeats `agents.sizing.decide` and the fill for whole arrays, since a call for each row
    would be slow. A test checks that the two agree.
    """
    yes = probability > price
    chance = np.where(yes, probability, 1 - probability)
    share_price = np.where(yes, price, 1 - price)
    other = LIQUIDITY * np.sqrt(share_price / (1 - share_price))
    own = LIQUIDITY**2 / other
    belief = np.clip(chance, MIN_PRICE, MAX_PRICE)
    to_reach_belief = LIQUIDITY * np.sqrt(belief / (1 - belief)) - other
    stake = np.minimum(_kelly(chance, own, other), to_reach_belief)
    stake = np.minimum(stake, RULES.market_cap * BANKROLL)
    in_band = (price >= RULES.min_open_price - SLACK) & (price <= RULES.max_open_price + SLACK)
    has_edge = np.abs(probability - price) >= RULES.min_edge - SLACK
    stake = np.where(in_band & has_edge & (stake >= RULES.min_stake), stake, 0.0)
    won = own * stake / (other + stake)
    return np.where(yes, won, 0.0 - stake), np.where(yes, 0.0 - stake, won)


def _kelly(chance: Floats, own: Floats, other: Floats) -> Floats:
    wealth = RULES.kelly_fraction * BANKROLL
    k = LIQUIDITY**2
    linear = (2 * chance - 1) * k
    root = np.sqrt(linear**2 + 4 * chance * (1 - chance) * (wealth + own) * (wealth + other) * k)
    stake: Floats = 2 * chance * k * (wealth + other) / (linear + root) - other
    return stake
