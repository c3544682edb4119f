import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx, mark

from modelrank.agents.sizing import Book, decide
from modelrank.config.trading import Sizing
from modelrank.leaderboard.answers import paper_profits
from modelrank.market.amm import Reserves, shares_for


def on_paper(probability, price):
    return [float(x[0]) for x in paper_profits(np.array([probability]), np.array([price]))]


@mark.parametrize(
    ("probability", "price", "profits"),
    [(0.6, 0.5, [134.5, -155.4]), (0.9, 0.3, [661.5, -500]), (0.52, 0.5, [0, 0])],
)
def test_worked_cases(probability, price, profits):
    assert on_paper(probability, price) == approx(profits, abs=0.05)


@given(st.integers(0, 100), st.integers(1, 999))
def test_it_is_the_fleets_own_sizing_and_fill(percent, thousandths):
    probability, price = percent / 100, thousandths / 1000
    pool = Reserves.at(price, 1000)
    side, stake, _ = decide(pool, probability, Book(10_000, 10_000), Sizing())
    profits = [shares_for(pool, side, stake) - stake, -stake]
    assert on_paper(probability, price) == approx(profits if side == "YES" else profits[::-1])
