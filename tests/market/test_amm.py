import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelrank.market import amm
from modelrank.market.amm import Reserves
from tests.support.home import real_data

pools = st.builds(Reserves.at, st.floats(0.001, 0.999), st.floats(10, 1e5))
sides = st.sampled_from(["YES", "NO"])


def test_all_reference_cases():
    with real_data("cpmm-cases.csv").open() as file:
        cases = list(csv.DictReader(file))
    assert len(cases) == 200
    for case in cases:
        side = case.pop("side")
        c = {name: float(value) for name, value in case.items()}
        reserves, other = Reserves(c["yes_pool"], c["no_pool"]), amm.opposite(side)
        closing = amm.stake_to_close(reserves, side, c["sell_shares"])
        towards = "YES" if c["target_probability"] > reserves.price else "NO"
        found = {
            "probability": reserves.price,
            "buy_shares": amm.shares_for(reserves, side, c["buy_amount"]),
            "probability_after_buy": amm.after_buying(reserves, side, c["buy_amount"]).price,
            "sale_value": amm.sale_value(reserves, side, c["sell_shares"]),
            "probability_after_sale": amm.after_buying(reserves, other, closing).price,
            "amount_to_target": amm.stake_to_reach(reserves, towards, c["target_probability"]),
        }
        assert found == pytest.approx({name: c[name] for name in found}, rel=1e-9, abs=1e-9)


@given(pools, sides, st.floats(0.01, 1e4))
def test_buying_keeps_the_product_and_selling_back_returns_the_stake(reserves, side, stake):
    after = amm.after_buying(reserves, side, stake)
    assert after.yes * after.no == pytest.approx(reserves.yes * reserves.no)
    assert amm.sale_value(after, side, amm.shares_for(reserves, side, stake)) == pytest.approx(
        stake
    )


@given(pools)
def test_a_tiny_sale_fetches_the_price(reserves):
    assert amm.sale_value(reserves, "YES", 1e-12) / 1e-12 == pytest.approx(reserves.price, rel=1e-9)
