import numpy as np
from pytest import approx

from modelrank.stats.intervals import estimate_mean, estimate_sum

VALUES = np.random.default_rng(0).normal(3, 2, 400)


def test_a_long_record_gets_the_textbook_interval():
    margin = 1.96 * VALUES.std() / 20
    assert estimate_mean(VALUES).interval() == approx(
        VALUES.mean() + margin * np.array([-1, 1]), abs=0.03
    )
    assert estimate_sum(VALUES).interval() == approx(
        400 * np.array(estimate_mean(VALUES).interval())
    )


def test_copies_within_a_cluster_add_no_certainty():
    copied = estimate_mean(VALUES.repeat(5), np.arange(400).repeat(5)).interval()
    assert copied == approx(estimate_mean(VALUES).interval())


def test_ten_wins_in_ten_leave_doubt():
    """The 2.5% point of Beta(10.5, 0.5) is 0.783."""
    assert estimate_mean([True] * 10, extremes=(0, 1)).interval() == approx((0.783, 1), abs=0.03)


def test_pairing_removes_what_both_share():
    assert estimate_mean((VALUES + 0.01) - VALUES).interval() == approx((0.01, 0.01))


def test_one_cluster_gives_no_interval():
    assert estimate_mean([1, 2, 3], ["a"] * 3) is None
    assert estimate_sum([]) is None
