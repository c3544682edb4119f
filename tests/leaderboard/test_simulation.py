"""A short run of benchmarks/simulation.py on made-up markets, with limits to suit its few runs."""

import random
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from pytest import approx

from benchmarks.daily_readings import (
    false_verdicts,
    markets_until_named,
    panels,
    real_bets,
    running_leads,
)
from benchmarks.simulation import BOLD, CAUTIOUS, HEADLINES, MIXED, coverage, equals
from benchmarks.worlds import END, Forecaster, Population, Question
from modelrank.leaderboard.standings import rank_models
from modelrank.stats.margins import boundary


def groups_priced(low=0.1, high=0.9, sizes=(1, 1, 4)):
    """The markets of a group share one piece of luck."""
    rng, groups = random.Random(0), []
    for _ in range(1000):
        luck, prices = rng.random(), [rng.uniform(low, high) for _ in range(rng.choice(sizes))]
        groups.append([Question({0: price}, float(luck < price), 1) for price in prices])
    return groups


def population(forecasters, *prices):
    return Population(groups_priced(*prices), forecasters, plays=1, seed=0)


@pytest.mark.slow
def test_intervals_cover_the_truth():
    found = coverage(population(MIXED[::2]), markets=200, runs=120, seed=0)
    shares = [fmean(found[figure].values()) for figure in HEADLINES]
    assert min(shares) >= 0.9 and 0.93 <= fmean(shares) <= 0.98


@pytest.mark.slow
def test_a_run_of_long_shots_is_not_taken_for_a_certainty():
    found = coverage(population([BOLD], 0.03, 0.05), markets=40, runs=60, seed=0)
    assert found["resolved_per_usd"]["bold"] >= 0.9


def test_the_running_margin_is_the_boards_own():
    world = population(MIXED[::-2])
    race = rank_models(world.record, world.markets, world.members, END, 30).race
    lead, variance, groups = (x[-1] for x in running_leads(real_bets(world), 0, 1, every=1))
    assert (race.model, race.groups) == ("much", groups)
    assert (race.difference, race.margin) == approx((lead, boundary(groups) * variance**0.5))


@pytest.mark.slow
def test_equals_read_daily_for_a_year_seldom_have_a_leader():
    pair = equals(2, MIXED[0])
    for plays in (real_bets(population(pair)), *panels(groups_priced(), pair, 1, 0).values()):
        assert false_verdicts(plays, runs=1000, seed=0)[0] <= 0.05


def test_a_seller_of_long_shots_is_held_back_by_the_upsets_that_prices_expect():
    plays = panels(groups_priced(0.03, 0.05, sizes=[1]), [BOLD, CAUTIOUS], 1, 0)["paper_profit"]
    assert false_verdicts(plays, runs=200, seed=0)[0] <= 0.05
    assert false_verdicts(replace(plays, risk=np.zeros_like(plays.risk)), 200, 0)[0] > 0.1


def test_a_large_edge_is_found():
    pool = [Forecaster("edge", 2.0, 0.002), Forecaster("rival", 0.0, 0.002)]
    assert markets_until_named(real_bets(population(pool)), 0.8, runs=50, seed=0) < 400
