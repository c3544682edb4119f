import numpy as np
from pytest import approx

from modelrank.stats.intervals import (
    difference_interval,
    mean_interval,
    rate_interval,
    sum_interval,
)

VALUES = np.random.default_rng(0).normal(3, 2, 400)


def test_a_long_record_gets_the_textbook_interval():
    margin = 1.96 * VALUES.std() / 20
    assert mean_interval(VALUES) == approx(VALUES.mean() + margin * np.array([-1, 1]), abs=0.03)
    assert sum_interval(VALUES) == approx(400 * np.array(mean_interval(VALUES)))


def test_copies_within_a_cluster_add_no_certainty():
    copied = mean_interval(VALUES.repeat(5), np.arange(400).repeat(5))
    assert copied == approx(mean_interval(VALUES))


def test_ten_wins_in_ten_leave_doubt():
    """The 2.5% point of Beta(10.5, 0.5) is 0.783."""
    assert rate_interval([True] * 10) == approx((0.783, 1), abs=0.03)


def test_pairing_removes_what_both_share():
    assert difference_interval(VALUES + 0.01, VALUES) == approx((0.01, 0.01))


def test_one_cluster_gives_no_interval():
    assert mean_interval([1, 2, 3], ["a"] * 3) is None
    assert sum_interval([]) is None
