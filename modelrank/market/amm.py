"""The arithmetic of an automated market maker: a constant-product pool with no fee.

A pool holds *reserves* of YES and NO shares whose product stays equal to its *liquidity* squared. A
*stake* is the mana paid for shares, and a *price* is always the price of YES.
"""

from math import sqrt
from typing import Literal, NamedTuple

Side = Literal["YES", "NO"]
MIN_PRICE, MAX_PRICE = 0.001, 0.999
# Comparisons allow this much floating-point error, so that 0.53 against 0.50 counts as a gap of
# 0.03.
SLACK = 1e-12


class Reserves(NamedTuple):
    """The numbers of YES and NO shares in a pool."""

    yes: float
    no: float

    @classmethod
    def at(cls, price: float, liquidity: float) -> "Reserves":
        odds = sqrt(price / (1 - price))
        return cls(liquidity / odds, liquidity * odds)

    @property
    def price(self) -> float:
        return self.no / (self.yes + self.no)

    def facing(self, side: Side) -> tuple[float, float]:
        """Returns the pool's shares of `side`, then its shares of the other side."""
        return (self.yes, self.no) if side == "YES" else (self.no, self.yes)


def opposite(side: Side) -> Side:
    return "NO" if side == "YES" else "YES"


def clamp_price(price: float) -> float:
    return min(max(price, MIN_PRICE), MAX_PRICE)


def shares_for(reserves: Reserves, side: Side, stake: float) -> float:
    own, other = reserves.facing(side)
    return stake + own * stake / (other + stake)


def after_buying(reserves: Reserves, side: Side, stake: float) -> Reserves:
    own, other = reserves.facing(side)
    own, other = own * other / (other + stake), other + stake
    return Reserves(own, other) if side == "YES" else Reserves(other, own)


def sale_value(reserves: Reserves, side: Side, shares: float) -> float:
    """Returns the mana received for selling shares into the pool, price impact included."""
    own, other = reserves.facing(side)
    # This is the smaller root of a quadratic, in a form that loses no precision for a tiny sale.
    root = sqrt((own + shares - other) ** 2 + 4 * own * other)
    return 2 * other * shares / (own + other + shares + root)


def stake_to_close(reserves: Reserves, held: Side, shares: float) -> float:
    """Returns the stake that buys exactly `shares` of the side opposite to `held`.

    Buying them closes a position of that many shares, since each YES and NO pair is redeemed.
    """
    return shares - sale_value(reserves, held, shares)


def stake_to_reach(reserves: Reserves, side: Side, price: float) -> float:
    """Returns the stake on `side` that moves the YES price to `price`.

    The result is negative if the price is already past that point.
    """
    own, other = reserves.facing(side)
    chance = price if side == "YES" else 1 - price
    return sqrt(own * other * chance / (1 - chance)) - other
