from math import log

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelrank.agents.sizing import Book, LastTrade, Rule, decide, kelly_stake
from modelrank.config.trading import Sizing
from modelrank.market import amm
from modelrank.market.amm import Reserves
from modelrank.market.exchange import split_at_flat

RULES, FRESH = Sizing(), Book(cash=10_000, bankroll=10_000)
pools = st.builds(Reserves.at, st.floats(0.001, 0.999), st.floats(50, 1e5))


@st.composite
def books(draw):
    shares = draw(st.one_of(st.just(0.0), st.floats(-5000, 5000)))
    cash, paid = draw(st.floats(-500, 20_000)), abs(shares) * draw(st.floats(0, 1))
    others = draw(st.floats(0, 3000))
    return Book(cash, cash + paid + others, shares, paid, paid + others)


def test_a_thin_pool_gets_a_small_stake_not_the_textbook_one():
    side, stake, rule = decide(Reserves(100, 100), 0.7, FRESH, RULES)
    assert (side, rule) == ("YES", Rule.KELLY) and stake == pytest.approx(50.21, abs=0.01)


@given(pools, st.floats(0.01, 0.99), st.floats(10, 1e4), st.floats(10, 1e4))
def test_no_nearby_stake_has_a_higher_expected_log(reserves, chance, if_right, if_wrong):
    def growth(stake):
        won = amm.shares_for(reserves, "YES", stake) - stake
        return chance * log(if_right + won) + (1 - chance) * log(if_wrong - stake)

    best = kelly_stake(reserves, "YES", chance, if_right, if_wrong)
    for other in (best * 0.99, best + (if_wrong - best) * 0.01):
        assert growth(best) >= growth(other) - 1e-12


@given(pools, st.floats(0, 1), books())
def test_a_trade_keeps_every_limit(reserves, probability, book):
    side, stake, _ = decide(reserves, probability, book, RULES)
    if not stake:
        return
    legs = split_at_flat(reserves, side, stake, book.shares)
    low, high = sorted((reserves.price, probability))
    assert low - 1e-9 <= legs[-1].price_after <= high + 1e-9 and high - low >= 0.03 - 1e-9
    cash = book.cash + sum(leg.redeemed - leg.stake for leg in legs)
    assert cash >= min(0, book.cash) - 1e-6
    if not legs[-1].redeemed:
        paid = legs[-1].stake + (book.paid if len(legs) == 1 else 0)
        bankroll = cash + paid + book.group_paid - book.paid
        assert book.cash >= 0 and 0.02 - 1e-9 <= reserves.price <= 0.98 + 1e-9
        assert paid <= 0.05 * bankroll + 1e-6
        assert paid + book.group_paid - book.paid <= 0.15 * bankroll + 1e-6


@given(pools, st.floats(0, 1), books(), st.floats(-0.01, 0.01), st.floats(-0.01, 0.01))
def test_the_same_view_trades_nothing_twice(reserves, probability, book, drift, doubt):
    last = LastTrade(probability + doubt, reserves.price + drift, 0.5)
    assert (
        decide(reserves, probability, Book(**vars(book) | {"last_trade": last}), RULES).stake == 0
    )


@pytest.mark.parametrize(
    ("price", "probability", "book", "stake", "rule"),
    [
        (0.5, 0.529, FRESH, 0, Rule.SMALL_EDGE),
        (0.01, 0.5, FRESH, 0, Rule.PRICE_BAND),
        (0.5, 0.99, FRESH, 500, Rule.MARKET_CAP),
        (0.5, 0.99, Book(8600, 10_000, group_paid=1400), 100, Rule.GROUP_CAP),
        (0.5, 0.99, Book(40, 10_000), 40, Rule.CASH),
        (0.5, 0.99, Book(-1, 10_000), 0, Rule.CASH),
        (0.5, 0.54, Book(20, 20), 0, Rule.SMALL_STAKE),
    ],
)
def test_each_limit_gives_its_reason(price, probability, book, stake, rule):
    assert decide(Reserves.at(price, 1000), probability, book, RULES)[1:] == (stake, rule)


def test_a_strategy_in_debt_sells_to_flat_and_no_further():
    reserves = Reserves.at(0.5, 1000)
    side, stake, _ = decide(reserves, 0.1, Book(-5, 5000, shares=100, paid=50), RULES)
    assert (side, stake) == ("NO", amm.stake_to_close(reserves, "YES", 100))
