"""Direction and trades, worked by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelrank.config.grid import Scoring
from modelrank.grid.calls import ABSENT, INVALID, GridCalls
from modelrank.grid.candles import CandleSeries, Prices, resample
from modelrank.grid.cells import CELLS, DAY, HOUR, stamp
from modelrank.grid.settlement import BOTH, EXPIRY, STOP, TARGET, settle
from modelrank.grid.standings import references, standings
from tests.support.grid import START, call, hourly, scored, walk

FLAT = (100, 100, 100)


@pytest.mark.parametrize(
    ("side", "candles", "exit_", "hour", "profit", "hit"),
    [
        # The target is 2% away and the stop 1%. The fees are 0.05 and 0.05% of the exit value.
        ("long", [(102, 100, 101), 99.5, 99.5, 99.5], TARGET, 1, 2 - 0.05 - 0.051, False),
        ("long", [FLAT, (100, 99, 100), (105, 100, 104), 104], STOP, 2, -1 - 0.05 - 0.0495, True),
        ("long", [FLAT, FLAT, (103, 98, 101), 101], BOTH, 3, -1 - 0.05 - 0.0495, True),
        ("long", [FLAT, FLAT, FLAT, 101], EXPIRY, 4, 1 - 0.05 - 0.0505, True),
        ("long", [FLAT, FLAT, FLAT, FLAT], EXPIRY, 4, -0.1, False),
        ("long", [90, 90, 90, 90], STOP, 1, -1 - 0.05 - 0.0495, False),
        ("short", [FLAT, FLAT, FLAT, (100, 98, 99)], TARGET, 4, 2 - 0.05 - 0.049, True),
        ("short", [(101, 100, 100), 95, 95, 95], STOP, 1, -1 - 0.05 - 0.0505, True),
        ("short", [(101, 98, 100), FLAT, FLAT, FLAT], BOTH, 1, -1 - 0.05 - 0.0505, False),
        ("short", [FLAT, FLAT, FLAT, 100.5], EXPIRY, 4, -0.5 - 0.05 - 0.05025, False),
    ],
)
def test_a_trade_closes_at_its_target_its_stop_or_expiry(side, candles, exit_, hour, profit, hit):
    # The candles before the slot and after the horizon touch everything, and must not count.
    series = hourly((200, 50, 100), *candles, (200, 50, 70))
    result = scored([call(0, side, tp=2, sl=1, cell="4H-1h")], BTC=series)
    assert (result.exit[0], result.hit[0]) == (exit_, hit)
    assert result.exit_time[0] == START + hour * HOUR
    assert result.profit[0] == pytest.approx(profit)


def test_a_level_that_is_touched_exactly_counts_despite_binary_fractions():
    assert scored([call(tp=10)], BTC=hourly(100, (110, 100, 100))).exit[0] == TARGET


def test_position_and_fee_are_settings():
    rules = Scoring(position=1000, fee_percent=0.1)
    assert scored([call()], rules, BTC=hourly(50, 55)).profit[0] == pytest.approx(100 - 1 - 1.1)


def test_only_settled_longs_and_shorts_are_hits_misses_or_trades():
    calls = [call(0), call(1), call(2, "sideways"), call(3, status=INVALID)]
    calls += [call(4, status=ABSENT, cost=0), call(5)]
    [row] = standings(scored(calls, BTC=hourly(100, 110, 99, 99, 120, 130)))
    assert (row.accuracy.n, row.accuracy.value) == (2, 0.5)
    assert (row.sideways, row.invalid, row.absent, row.waiting) == (1, 1, 1, 1)
    assert row.profit == pytest.approx(10 - 10 - 0.05 * 2 - 0.055 - 0.045)
    # One hit for four paid calls; the waiting call's cent is not counted yet.
    assert (row.spend_usd, row.hits_per_usd.value) == pytest.approx((0.04, 25))


def test_an_unknown_cost_is_not_zero():
    [row] = standings(scored([call(0), call(1, cost=np.nan)], BTC=hourly(1, 2, 3)))
    assert (row.spend_usd, row.hits_per_usd.value) == (None, None)


@pytest.mark.parametrize("missing", range(5))
def test_a_forecast_waits_for_any_missing_candle_even_after_its_target(missing):
    candles = [100, 100, 200, 200, 200, 200, 200]
    candles[1 + missing] = None
    result = scored([call(1, tp=1, cell="4H-4h")], BTC=hourly(*candles))
    assert (result.settled[0], result.profit[0]) == (False, 0)


def test_the_finest_candles_decide_what_was_touched_first():
    halves = [
        (START - 1800, 100, 100, 100, 100, 1),
        (START, 100, 102, 100, 101, 1),
        (START + 1800, 101, 101, 98, 98, 1),
    ]
    coarse = scored([call(tp=2, sl=1)], BTC=hourly(100, (102, 98, 98)))
    prices = Prices({"1h": hourly(100, (102, 98, 98)), "30m": CandleSeries.of("30m", halves)})
    columns = {k: v for k, v in coarse.columns().items() if k in GridCalls.__dataclass_fields__}
    fine = settle(
        GridCalls(coarse.models, coarse.instruments, **columns), {"BTC": prices}, Scoring()
    )
    assert (coarse.exit[0], fine.exit[0]) == (BOTH, TARGET)


def test_the_references_call_each_question_once():
    calls = [call(hour, "short", model=name) for hour in range(4) for name in "ab"]
    found = references(scored(calls, BTC=hourly(100, 101, 102, 102, 101)))
    assert (found.always_long.n, found.always_long.value) == (4, 0.5)
    assert found.coin_flip.value == 3 / 8  # no move is a miss for the coin too


SERIES = walk(1000, start=START - HOUR)
DISTANCE = st.floats(0.01, 30)


@settings(max_examples=60)
@given(st.integers(0, 270), st.sampled_from([1, -1]), DISTANCE, DISTANCE, st.sampled_from(CELLS))
def test_trades_agree_with_a_walk_through_every_candle(hour, side, tp, sl, cell):
    entry = SERIES.values[hour, 3]
    target, stop = entry * (1 + side * tp / 100), entry * (1 - side * sl / 100)
    for _, high, low, price, _ in SERIES.values[hour + 1 : hour + 1 + cell.seconds // HOUR]:
        best, worst = (high, low)[::side]
        if (stopped := side * worst <= side * stop) or side * best >= side * target:
            price = stop if stopped else target
            break
    made = call(hour, "long" if side > 0 else "short", tp=tp, sl=sl, cell=cell.name)
    result, units = scored([made], BTC=SERIES), 100 / entry
    assert result.profit[0] == pytest.approx(
        side * units * (price - entry) - 0.05 - 0.0005 * units * price
    )


def test_resampling_makes_whole_candles_only():
    series = hourly(9, (12, 8, 10), (15, 9, 11), (11, 5, 7), 8, 1, None, 1, 1, 2, 2)
    made = resample(series, "4h")
    assert made.time.tolist() == [START]
    assert made.values.tolist() == [[10, 15, 5, 8, 4]]


def test_weeks_begin_on_monday_and_months_follow_the_calendar():
    prices = Prices({"1h": walk(24 * 95, start=START + 2 * DAY)})
    assert stamp(prices.chart("1w").time[0]) == "2024-01-08T00:00:00Z"
    months = prices.chart("1M")
    assert [stamp(end)[:10] for end in months.end] == ["2024-03-01", "2024-04-01"]


def test_a_supplied_chart_is_used_before_a_resampled_one():
    supplied = CandleSeries.of("4h", [(START, 5, 6, 4, 5, 1)])
    chart = Prices({"1h": hourly(*[7] * 9), "4h": supplied}).chart("4h")
    assert chart.values[:, 3].tolist() == [5, 7]
