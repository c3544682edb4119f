"""Opening prices."""

import csv
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelrank.questions import priors
from modelrank.stats.rounding import rounded
from tests.support.home import real_data


@given(
    st.lists(st.floats(-1e7, 1e7), min_size=priors.MIN_CASES, max_size=60),
    st.integers(1, 8),
    st.integers(0, 4),
)
def test_a_ladder_is_ordered_and_never_near_certain(cases, rungs, decimals):
    prices = priors.ladder(cases, rungs, decimals)
    assert len(prices) <= rungs and list(prices) == sorted(prices)
    assert list(prices.values()) == sorted(prices.values(), reverse=True)
    assert all(priors.MIN_PRICE <= price <= 1 - priors.MIN_PRICE for price in prices.values())


def test_a_rung_is_priced_at_the_share_of_cases_strictly_above_it():
    assert priors.ladder([1] * 5 + [2] * 10 + [3] * 4, 1, 0) == {2: 4.5 / 20}
    assert priors.ladder([1, 2, 3], 1, 0) == {}


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (0.25, 0.3),
        (-0.25, -0.3),
        (0.1 + 0.05, 0.2),
        (150_000.05 - 150_000, 0.1),
        (12_345_678.45, 12_345_678.5),
        (1_234_567_890_123.0, 1_234_567_890_123.0),
    ],
)
def test_halves_round_as_in_a_published_table(value, written):
    assert rounded(value, 1) == written


def test_waits_too_young_to_judge_do_not_count():
    today = date(2026, 1, 1)
    old, young = today - timedelta(days=500), today - timedelta(days=105)
    waits = [(old, old + timedelta(days=110))] * 3 + [(old, None)] * 9 + [(young, None)] * 50
    assert priors.hazard(waits, 100, 30, today) == 3.5 / 13


def test_on_real_closes_the_opening_prices_beat_even_odds():
    errors = []
    for coin in ("BTC", "ETH", "SOL", "XRP"):
        with real_data(f"candles/{coin}USDT_1h.csv").open() as file:
            closes = [float(x["close"]) for x in csv.DictReader(file) if " 23:" in x["timestamp"]]
        for day in range(60, len(closes) - 7, 7):
            prices = priors.ladder(priors.walk(closes[: day + 1], 7), 5, 4)
            errors += [(p - (closes[day + 7] > mark)) ** 2 for mark, p in prices.items()]
    assert len(errors) > 400 and sum(errors) / len(errors) < 0.22
