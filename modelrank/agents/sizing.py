"""Turns a probability into a stake, by the Kelly rule and within the same limits for all.

The rule allows for how far the bet itself moves the pool's price.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from math import inf, sqrt
from typing import NamedTuple

from modelrank.config.trading import Sizing
from modelrank.market import amm
from modelrank.market.amm import SLACK, Reserves, Side


class Rule(StrEnum):
    """The limit that decided a stake, or the reason why there is no stake."""

    KELLY = "kelly"
    BELIEF = "price reaches the probability"
    MARKET_CAP = "market cap"
    GROUP_CAP = "group cap"
    CASH = "out of cash"
    PRICE_BAND = "price outside the opening band"
    SMALL_EDGE = "edge under the minimum"
    SMALL_STAKE = "stake under the minimum"
    SAME_VIEW = "same view as the last trade"
    CLOSED = "closed"
    STALE = "stale"
    OLD_ANSWER = "answer too old"
    EXCLUDED = "excluded from the boards"


class LastTrade(NamedTuple):
    """A strategy's last trade in a market: its probability, and the price before and after."""

    probability: float
    price: float
    price_left: float


@dataclass(frozen=True)
class Book:
    """A strategy's money, and its position in one market. `shares` is negative for NO.

    `bankroll` is its cash plus what it has put into unsettled positions. `paid` is the net play
    money put into this market, and `group_paid` that put into its group of related markets.
    """

    cash: float
    bankroll: float
    shares: float = 0.0
    paid: float = 0.0
    group_paid: float = 0.0
    last_trade: LastTrade | None = None


class Decision(NamedTuple):
    side: Side
    stake: float
    rule: Rule


def decide(reserves: Reserves, probability: float, book: Book, rules: Sizing) -> Decision:
    """Returns the side and the stake to bet at this probability, with the rule that decided it."""
    side: Side = "YES" if probability > reserves.price else "NO"
    if abs(probability - reserves.price) < max(rules.min_edge - SLACK, SLACK):
        return Decision(side, 0.0, Rule.SMALL_EDGE)
    if _same_view(book.last_trade, reserves.price, probability, rules.same_view + SLACK):
        return Decision(side, 0.0, Rule.SAME_VIEW)
    selling = book.shares < 0 if side == "YES" else book.shares > 0
    stake, rule = (_sell if selling else _open)(reserves, side, probability, book, rules)
    if stake < rules.min_stake:
        return Decision(side, 0.0, Rule.SMALL_STAKE if rule in (Rule.KELLY, Rule.BELIEF) else rule)
    return Decision(side, stake, rule)


def kelly_stake(
    reserves: Reserves, side: Side, chance: float, if_right: float, if_wrong: float
) -> float:
    """Returns the stake on `side` that maximises the expected logarithm of wealth.

    `if_right` and `if_wrong` are the wealth under each outcome before the trade. With `m` the other
    side's pool after the trade, wealth is `P − k/m` if right and `Q − m` if wrong, and the
    first-order condition is `(1−p)·P·m² + (2p−1)·k·m − p·k·Q = 0`.
    """
    own, other = reserves.facing(side)
    k, p_term, q_term = own * other, if_right + own, if_wrong + other
    if if_wrong <= 0:
        return 0.0
    if p_term * q_term <= k:
        return inf  # no stake leaves both outcomes above zero, so shed as much as is allowed
    linear = (2 * chance - 1) * k
    root = sqrt(linear**2 + 4 * chance * (1 - chance) * p_term * q_term * k)
    return max(0.0, 2 * chance * k * q_term / (linear + root) - other)


def _same_view(last: LastTrade | None, price: float, probability: float, within: float) -> bool:
    if last is None or abs(probability - last.probability) > within:
        return False
    return min(abs(price - last.price), abs(price - last.price_left)) <= within


def _wanted(
    reserves: Reserves, side: Side, probability: float, book: Book, rules: Sizing
) -> tuple[float, Rule]:
    base = rules.kelly_fraction * book.bankroll - book.paid
    if_yes, if_no = base + max(book.shares, 0.0), base + max(-book.shares, 0.0)
    if side == "YES":
        kelly = kelly_stake(reserves, side, probability, if_yes, if_no)
    else:
        kelly = kelly_stake(reserves, side, 1 - probability, if_no, if_yes)
    reach = amm.stake_to_reach(reserves, side, amm.clamp_price(probability))
    return (kelly, Rule.KELLY) if kelly <= reach else (reach, Rule.BELIEF)


def can_open(price: float, rules: Sizing) -> bool:
    return rules.min_open_price - SLACK <= price <= rules.max_open_price + SLACK


def _open(
    reserves: Reserves, side: Side, probability: float, book: Book, rules: Sizing
) -> tuple[float, Rule]:
    if not can_open(reserves.price, rules):
        return 0.0, Rule.PRICE_BAND
    if book.cash < rules.min_stake:
        return 0.0, Rule.CASH
    limits = [
        _wanted(reserves, side, probability, book, rules),
        (rules.market_cap * book.bankroll - book.paid, Rule.MARKET_CAP),
        (rules.group_cap * book.bankroll - book.group_paid, Rule.GROUP_CAP),
        (book.cash, Rule.CASH),
    ]
    return min(limits, key=lambda limit: limit[0])


def _sell(
    reserves: Reserves, side: Side, probability: float, book: Book, rules: Sizing
) -> tuple[float, Rule]:
    """Returns the stake and the rule for a bet against the strategy's own position.

    The part that closes the position is exempt from the limits per market and per group. Any more
    is sized as a new position.
    """
    stake, rule = _wanted(reserves, side, probability, book, rules)
    closing = amm.stake_to_close(reserves, amm.opposite(side), abs(book.shares))
    if stake <= closing:
        return stake, rule
    if book.cash < 0 or not can_open(reserves.price, rules):
        return closing, Rule.CASH if book.cash < 0 else Rule.PRICE_BAND
    proceeds = abs(book.shares) - closing
    flat = replace(
        book,
        cash=book.cash + proceeds,
        bankroll=book.bankroll + proceeds - book.paid,
        shares=0.0,
        paid=0.0,
        group_paid=book.group_paid - book.paid,
    )
    more, rule = _open(amm.after_buying(reserves, side, closing), side, probability, flat, rules)
    return closing + (more if more >= rules.min_stake else 0.0), rule
