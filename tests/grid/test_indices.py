"""The Outlook, Smart Consensus and calibration, worked by hand."""

import math
from dataclasses import asdict, replace

import numpy as np
import pytest

from modelrank.config.grid import Scoring
from modelrank.grid.calibration import calibrate
from modelrank.grid.calls import INVALID
from modelrank.grid.candles import Prices
from modelrank.grid.cells import CELLS, DAY, HOUR
from modelrank.grid.form import payload
from modelrank.grid.outlook import (
    GridOutlook,
    council,
    council_weights,
    mood,
    trailing_accuracy,
    trust_of,
    weighted_median,
)
from modelrank.grid.record import GridRecord, GridSelection
from modelrank.grid.report import calibration_report, report
from modelrank.grid.standings import accuracy
from tests.support.grid import START, call, hourly, scored, walk

RISING = hourly(*range(1000, 2000))  # every long hits, and every short misses
RULES = Scoring()


def reading(calls, hour, coin=None, cell=0):
    book = scored(calls, BTC=RISING, ETH=RISING)
    return GridOutlook(book, START + hour * HOUR, RULES).reading(cell, coin)


def record_of(model, hits, misses=0, **more):
    sides = ["long"] * hits + ["short"] * misses
    return [call(hour, side, model=model, **more) for hour, side in enumerate(sides)]


def test_the_indices_of_one_cell():
    # Trailing accuracy: a 3/4 and b 1/4, against a mean of 1/2. c and d have no history.
    history = record_of("a", 3, 1) + record_of("b", 1, 3)
    votes = [
        call(10, "long", 80, tp=2, model="a"),  # 0.8 × 1.5 × 1 = 1.2
        call(10, "short", 60, tp=5, model="b"),  # 0.6 × 0.5 × 1 = 0.3
        call(10, "sideways", 5, model="c"),  # 0.1 × 1 × 1 = 0.1
        call(8, "sideways", 80, model="d"),  # 0.8 × 1 × 0.25 = 0.2
        call(10, "long", 99, model="d", status=INVALID),
    ]
    found = reading(history + votes, 10)
    assert found.n == 4
    assert found.shares == pytest.approx({"long": 2 / 3, "sideways": 1 / 6, "short": 1 / 6})
    assert (found.sentiment, found.mood) == (pytest.approx(50), "Bullish")
    assert found.consensus == pytest.approx(200 / 3)
    assert found.expected_move == 2
    entropy = 2 / 3 * math.log(3 / 2) + 2 / 6 * math.log(6)
    assert found.disagreement == pytest.approx(100 * entropy / math.log(3))
    assert found.smart_consensus == "long"


def test_trust_is_clipped_and_is_one_without_a_basis():
    assert trust_of(np.array([0.9, 0.1, 0.5, np.nan])).tolist() == [1.5, 0.5, 1, 1]
    assert trust_of(np.array([0.6, 0.4])).tolist() == pytest.approx([1.2, 0.8])
    assert trust_of(np.array([0.0, 0.0, np.nan])).tolist() == [1, 1, 1]


def test_the_band_includes_its_edges():
    assert [mood(x) for x in (20, 19.9, -19.9, -20)] == [
        "Bullish",
        "Sideways",
        "Sideways",
        "Bearish",
    ]
    assert reading([call(0, "long", 60), call(0, "short", 40, model="b")], 0).mood == "Bullish"


def test_the_weighted_median():
    values = np.array([3.0, 1.0, 10.0])
    assert weighted_median(values, np.array([1, 1, 3.0])) == 10
    assert weighted_median(values, np.array([1, 1, 1.0])) == 3
    assert weighted_median(values, np.array([0.1, 0.2, 0.3])) == 6.5
    assert reading([call(0, "sideways")], 0).expected_move is None


def test_conviction_compares_each_model_with_its_own_habit():
    habit = [call(hour, confidence=said) for hour, said in enumerate((50, 60, 70))]  # 60 ± 10
    steady = record_of("b", 3, confidence=60)  # 60 ± 0, taken as ± 1
    votes = [call(5, confidence=75), call(5, confidence=59, model="b")]
    assert reading(habit + steady + votes, 5).conviction == pytest.approx(50 + 25 * (1.5 - 1) / 2)
    assert reading([*steady, call(5, confidence=90, model="b")], 5).conviction == 50 + 25 * 3
    assert reading([*steady, call(5, confidence=10, model="b")], 5).conviction == 50 - 25 * 3
    assert reading([call(5, confidence=90)], 5).conviction == 50


def test_pooling_does_not_mistake_different_coins_for_disagreement():
    votes = [call(5, "long", 62, tp=1, model=name) for name in "ab"]
    votes += [call(5, "short", 31, tp=9, coin="ETH", model="c")]
    found = reading(record_of("a", 3, confidence=60, cell="4H-1h")[:2] + votes, 5)
    assert found.sentiment == pytest.approx(100 * (1.24 - 0.31) / 1.55)
    assert (found.consensus, found.expected_move) == (pytest.approx(80), 1)
    assert found.disagreement == 0
    # z is 2 for a and 0 for the others: BTC has 75 and ETH 50. Pooled, it would be 66.7.
    assert found.conviction == pytest.approx(62.5)


def test_an_outlook_survives_a_long_pause_and_forgets_a_model_that_left():
    votes = [call(0, "short", model="gone"), call(800, "long")]
    found = reading(votes, 50_000)
    assert (found.n, found.sentiment) == (1, 100)


def test_trailing_accuracy_goes_by_settlement_time():
    book = scored([call(0, cell="1W-1d"), call(24, "short", cell="1W-1d")], BTC=RISING)
    days = np.array([6, 7, 8, 36, 37, 38])
    found = trailing_accuracy(book, np.zeros(6, int), START + days * DAY, 30)
    np.testing.assert_equal(found, [np.nan, 1, 0.5, 0.5, 0, np.nan])


def test_smart_consensus_follows_the_accurate_against_the_many():
    history = record_of("a", 3, 1) + record_of("b", 1, 3) + record_of("c", 2, 2)
    sides = {"a": "long", "b": "short", "c": "short", "d": "short"}
    votes = [call(hour, side, model=name) for name, side in sides.items() for hour in (23, 24)]
    book = scored(history + votes, BTC=RISING)
    first = book[book.slot == START + 23 * HOUR]
    assert council_weights(book, first, RULES).tolist() == [0.25, 0.01, 0.01, 0.01]
    found = council(book, book.slot >= START + 23 * HOUR, RULES)
    assert (found.smart.value, found.smart.n, found.majority.value) == (1, 2, 0)
    assert (found.best_model, found.best.value, found.spread.value) == ("a", 1, 0)
    assert found.settled_days == 1  # the slot at 23:00 settles on the next day


def test_a_tied_council_is_sideways_and_a_narrow_one_is_not():
    tied = [call(0), call(0, "short", model="b")]
    assert reading(tied, 0).smart_consensus == "sideways"
    narrow = [call(0)] + [call(0, "sideways", model=name) for name in "bcdefg"]
    assert (reading(narrow, 0).mood, reading(narrow, 0).smart_consensus) == ("Sideways", "long")
    book = scored([*tied, call(1, "short"), call(1, model="b")], BTC=RISING)
    found = council(book, book.settled, RULES)
    assert (found.smart.n, found.smart.value, found.majority.n) == (1, 0, 0)
    assert found.spread.value == -50


def test_calibration():
    said = [(40, True), (50, False), (58, True), (60, True), (90, False), (100, True), (95, True)]
    calls = [call(i, "long" if hit else "short", stated) for i, (stated, hit) in enumerate(said)]
    found = calibrate("a", scored([*calls, call(9, "sideways", 99)], BTC=RISING))
    assert [b.accuracy.n for b in found.buckets] == [2, 1, 0, 0, 3]
    assert [b.confidence for b in found.buckets] == [54, 60, None, None, 95]
    assert (found.below_50.n, found.below_50.value) == (1, 1)
    assert found.gap.value == pytest.approx(100 * 4 / 6 - 453 / 6)
    assert found.discrimination.value == pytest.approx(100 - 50)
    brier = (0.25 + 0.1764 + 0.16 + 0.81 + 0 + 0.0025) / 6
    reliability = (2 * 0.04**2 + 0.4**2 + 3 * (0.95 - 2 / 3) ** 2) / 6
    resolution = (2 * (1 / 6) ** 2 + (1 / 3) ** 2) / 6
    parts = reliability, resolution, 2 / 9, brier - (reliability - resolution + 2 / 9)
    assert (found.brier.value, found.brier.n) == (pytest.approx(brier), 6)
    assert tuple(asdict(found.parts).values()) == pytest.approx(parts)


def test_discrimination_uses_each_models_own_thirds_and_ignores_order_among_ties():
    assert calibrate("a", scored(record_of("a", 3, 3), BTC=RISING)).discrimination.value == 0
    calls = [
        call(i, side, low + i, model=name)
        for name, low in (("shy", 51), ("bold", 91))
        for i, side in enumerate(("short", "short", "long"))
    ]
    assert calibrate("all", scored(calls, BTC=RISING)).discrimination.value == 100


def width(rate):
    return rate.interval[1] - rate.interval[0]


def test_more_models_and_coins_on_one_slot_are_not_more_evidence():
    series = walk(200, start=START - HOUR)
    one = accuracy(scored([call(h) for h in range(100)], BTC=series))
    copies = [call(h, model=m, coin=c) for h in range(100) for m in "abc" for c in ("BTC", "ETH")]
    many = accuracy(scored(copies, BTC=series, ETH=series))
    assert (many.n, many.blocks) == (600, 100)
    assert width(many) == pytest.approx(width(one), rel=1e-3)


def test_intervals_hold_their_coverage_when_horizons_overlap():
    calls, covered, naive = [call(24 * day, cell="1W-1d") for day in range(240)], 0, 0
    for seed in range(100):
        rate = accuracy(scored(calls, BTC=walk(24 * 250, seed, START - HOUR)))
        covered += rate.interval[0] <= 0.5 <= rate.interval[1]
        naive += abs(rate.value - 0.5) <= 1.96 * math.sqrt(0.25 / rate.n)
    assert covered >= 90
    assert naive <= 75


def test_one_stretch_of_overlapping_calls_proves_nothing():
    rate = accuracy(scored([call(24 * day, cell="1M-1w") for day in range(10)], BTC=RISING))
    assert (rate.value, rate.n, rate.blocks, rate.interval) == (1, 10, 1, (0, 1))


@pytest.mark.slow
def test_changing_later_candles_changes_no_earlier_payload_or_index():
    rng, now, real = np.random.default_rng(0), START + 70 * DAY, walk(24 * 120)
    later = (real.end > now)[:, None]
    forged = replace(real, values=np.where(later, walk(24 * 120, seed=1).values, real.values))
    calls = [
        call(
            24 * day,
            rng.choice(["long", "short", "sideways"]),
            rng.integers(40, 100),
            3,
            2,
            model=name,
            cell=cell.name,
        )
        for day in range(1, 85)
        for cell in CELLS
        for name in "abc"
    ]

    def seen(series, time):
        prices = Prices({"1h": series})
        record = GridRecord(scored(calls, BTC=series), {"BTC": prices}, RULES, [], time, False)
        payloads = [payload("BTC", prices, cell, time, 40) for cell in CELLS]
        return (
            payloads,
            report(record, GridSelection()),
            calibration_report(record, GridSelection()),
        )

    assert seen(real, now) == seen(forged, now) == seen(real[real.end <= now], now)
    for before, after in zip(seen(real, now + DAY), seen(forged, now + DAY), strict=True):
        assert before != after
