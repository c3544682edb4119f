"""Arithmetic of a constant-product pool with no fee."""

from math import sqrt
from typing import Literal, NamedTuple

Side = Literal["YES", "NO"]
MIN_PRICE, MAX_PRICE = 0.001, 0.999


class Pool(NamedTuple):
    yes: float
    no: float

    @classmethod
    def at(cls, price: float, liquidity: float) -> "Pool":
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


def shares_for(pool: Pool, side: Side, stake: float) -> float:
    own, other = pool.facing(side)
    return stake + own * stake / (other + stake)


def after_buying(pool: Pool, side: Side, stake: float) -> Pool:
    own, other = pool.facing(side)
    own, other = own * other / (other + stake), other + stake
    return Pool(own, other) if side == "YES" else Pool(other, own)


def sale_value(pool: Pool, side: Side, shares: float) -> float:
    """Mana received for selling into the pool, price impact included."""
    own, other = pool.facing(side)
    # The smaller root of the quadratic, in a form where nothing cancels for a tiny sale.
    root = sqrt((own + shares - other) ** 2 + 4 * own * other)
    return 2 * other * shares / (own + other + shares + root)


def stake_to_close(pool: Pool, held: Side, shares: float) -> float:
    """The stake on the other side that buys exactly `shares`, and so leaves the holder flat."""
    return shares - sale_value(pool, held, shares)


def stake_to_reach(pool: Pool, side: Side, price: float) -> float:
    """The stake on `side` that moves the YES price to `price`; negative if it is already past."""
    own, other = pool.facing(side)
    chance = price if side == "YES" else 1 - price
    return sqrt(own * other * chance / (1 - chance)) - other
