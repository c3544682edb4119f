from math import inf

from pytest import approx, mark

from modelrank.stats.margins import Lead
from modelrank.stats.planning import recorded_variance, skill_variance, value_variance, verdict_day


@mark.parametrize(("entrants", "factor"), [(2, 14), (3, 17), (4, 19), (9, 19)])
def test_the_day_goes_by_the_slower_entrant_and_the_size_of_the_pool(entrants, factor):
    day = verdict_day(0.012, skill_variance(40, 90), entrants=entrants, delay=9, groups_a_day=20)
    assert day == approx(9 + factor * 0.155**2 / 40 / 0.012**2)


def test_no_edge_is_found_before_enough_groups_count():
    assert verdict_day(0.5, skill_variance(2, 2), entrants=2, delay=4, groups_a_day=2) == 19


def test_an_entrant_that_is_never_asked_is_never_ranked():
    assert verdict_day(0.01, skill_variance(0, 5), entrants=2, delay=1, groups_a_day=5) == inf


def test_a_hidden_price_widens_both_variances():
    assert skill_variance(10, 10, show_price=False) == approx(0.00361)
    assert value_variance(10, 0.1, 20, 0.05) == approx(240**2 * (10 + 20 - 10))
    assert value_variance(10, 0.1, 20, 0.05, show_price=False) == approx(310**2 * (10 + 20 - 12))


def test_a_record_gives_its_own_variance_from_a_hundred_groups():
    assert recorded_variance(Lead(0.0, 0.002, 99), days=10) is None
    assert recorded_variance(Lead(0.0, 0.002, 100), days=10) == approx(0.02)
