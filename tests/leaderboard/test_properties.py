"""What holds for any run of trades."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from modelrank.leaderboard import figures
from modelrank.leaderboard.facts import Markets
from modelrank.ledger.tables import Strategy
from modelrank.market.amm import Reserves, sale_value
from tests.support.betting import Betting
from tests.support.home import UserHome
from tests.support.world import World

TRADES = st.tuples(
    *map(st.sampled_from, ("abc", ("native", "mirror"), ("YES", "NO"))),
    st.floats(1, 600),
    st.sampled_from("st"),
)
OUTCOMES = st.sampled_from([("YES",), ("NO",), ("MKT", 0.37), ("CANCEL",)])


@settings(max_examples=8)
@given(st.lists(TRADES, min_size=5, max_size=12), OUTCOMES, OUTCOMES)
def test_the_models_profits_sum_to_the_strategies(trades, first, second):
    with TemporaryDirectory() as folder, (world := World(UserHome(Path(folder)))).ledger:
        betting = Betting(world)
        world.offer("native")
        world.offer("mirror", price=0.3, mirrored=True)
        for trade in trades:
            betting.bet(*trade)
        assert all(row["unwind"] <= row["total"] for row in betting.board()["models"])
        world.propose("native", *first)
        world.propose("mirror", *second)
        world.pay()
        gained = sum(s.cash - s.starting_cash for s in world.rows(Strategy))
        rows = betting.board()["models"]
        for name in ("resolved", "total", "unwind", "liquidation"):
            assert sum(row[name] for row in rows) == approx(gained, abs=1e-7)


@given(st.floats(0, 1e6), st.floats(0, 1e6), st.floats(0.001, 0.999), st.floats(1, 1e5))
def test_unwind_is_the_exchanges_own_sale_and_never_above_total(yes, no, price, liquidity):
    held = figures.Holdings(*(np.array([x]) for x in (0, 0, yes, no, 10.0, price)))
    state = 0, price, liquidity, np.nan, False, False, False, 0, 0
    found = figures.profits(held, Markets(*(np.array([x]) for x in state)))
    sale = sale_value(Reserves.at(price, liquidity), "YES" if yes > no else "NO", abs(yes - no))
    assert found["unwind"][0] == approx(min(yes, no) + sale - 10, abs=1e-7)
    assert found["unwind"][0] <= found["total"][0]
