import numpy as np
from pytest import approx, mark

from modelrank.stats.margins import Lead, boundary, lead, tally
from modelrank.stats.ranks import rank


@mark.parametrize(("groups", "b"), [(30, 3.656), (100, 3.114), (300, 3.038), (1000, 3.133)])
def test_the_boundary(groups, b):
    assert boundary(groups) == approx(b, abs=5e-4)


def test_copies_within_a_group_add_no_certainty():
    scores = np.random.default_rng(0).normal(size=50)
    copied = lead(tally(scores.repeat(4), group=np.arange(50).repeat(4)))
    assert vars(copied) == approx(vars(lead(tally(scores))))


def test_long_shots_that_all_went_one_way_are_no_certainty():
    """Sold at 0.03 fifty times over with no upset, which happens one time in five."""
    wins = np.random.default_rng(0).normal(3, 0.1, 50)
    assert lead(tally(wins)).sign() == 1
    assert lead(tally(wins, market=np.arange(50), swing=[-100] * 50, price=[0.03] * 50)).sign() == 0


def test_no_verdict_comes_from_a_short_record_or_one_without_spread():
    assert [Lead(9, 1, 30).sign(), Lead(-9, 1, 30).sign(), Lead(9, 1, 29).sign()] == [1, -1, 0]
    assert lead(tally([0.1] * 77), tally([0.7] * 77)).sign() == 0


def test_unknown_or_no_cost_gives_no_figure():
    assert tally([]) is tally([1], [0]) is tally([1, 1], [1, np.nan]) is None


def ranked(figures, **options):
    """At 100 groups a lead is clear from 3.11, and from 3.54 where three pairs share the risk."""
    return rank(list(figures), lambda a, b: Lead(figures[a] - figures[b], 1, 100), **options)


def test_a_leader_needs_a_smaller_lead_than_other_ranks_do():
    found = ranked({"a": 6.6, "b": 3.3, "c": 0})
    assert found.leader == "a" and found.tied_with("b") == ["c"]
    assert [found.rank_range(name) for name in "abc"] == [(1, 1), (2, 3), (2, 3)]


def test_a_leader_is_ahead_of_every_rival_and_has_one():
    found = ranked({"a": 5, "b": 4, "c": 0})
    assert found.leader is None
    assert [found.rank_range(name) for name in "abc"] == [(1, 2), (1, 2), (3, 3)]
    assert ranked({"a": 5}).leader is None


def test_a_lead_that_the_headline_figure_contradicts_is_a_tie():
    found = ranked({"a": 9, "b": 0}, may_be_above=lambda a, b: a == "b")
    assert (found.leader, found.tied_with("a")) == (None, ["b"])
