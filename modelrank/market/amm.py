"""Arithmetic of a constant-product pool with no fee."""

from math import sqrt
from typing import Literal, NamedTuple

Side = Literal["YES", "NO"]
MIN_PRICE, MAX_PRICE = 0.001, 0.999
# So that 0.53 against 0.50 counts as an edge of 0.03, whatever binary fractions make of it.
SLACK = 1e-12


class Reserves(NamedTuple):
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
        """The pool of `side`, then that of the other side."""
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
    """Mana received for selling into the pool, price impact included."""
    own, other = reserves.facing(side)
    # The smaller root of the quadratic, in a form where nothing cancels for a tiny sale.
    root = sqrt((own + shares - other) ** 2 + 4 * own * other)
    return 2 * other * shares / (own + other + shares + root)


def stake_to_close(reserves: Reserves, held: Side, shares: float) -> float:
    """The stake on the other side that buys exactly `shares`, and so leaves the holder flat."""
    return shares - sale_value(reserves, held, shares)


def stake_to_reach(reserves: Reserves, side: Side, price: float) -> float:
    """The stake on `side` that moves the YES price to `price`; negative if it is already past."""
    own, other = reserves.facing(side)
    chance = price if side == "YES" else 1 - price
    return sqrt(own * other * chance / (1 - chance)) - other
