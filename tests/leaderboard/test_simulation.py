"""A short run of benchmarks/simulation.py on made-up markets, with limits to suit its few runs."""

import random
from statistics import fmean

from benchmarks.simulation import BOLD, HEADLINES, MIXED, coverage, detections, equals, leaders
from benchmarks.worlds import Forecaster, Population, Question


def population(forecasters, low=0.1, high=0.9):
    """The markets of a group share one piece of luck."""
    rng, groups = random.Random(0), []
    for _ in range(1000):
        luck, prices = rng.random(), [rng.uniform(low, high) for _ in range(rng.choice((1, 1, 4)))]
        groups.append([Question({0: price}, float(luck < price), 1) for price in prices])
    return Population(groups, forecasters, plays=1, seed=0)


def test_intervals_cover_the_truth():
    found = coverage(population(MIXED[::2]), markets=200, runs=120, seed=0)
    shares = [fmean(found[figure].values()) for figure in HEADLINES]
    assert min(shares) >= 0.9 and 0.93 <= fmean(shares) <= 0.98


def test_a_run_of_long_shots_is_not_taken_for_a_certainty():
    found = coverage(population([BOLD], 0.03, 0.05), markets=40, runs=60, seed=0)
    assert found["resolved_per_usd"]["bold"] >= 0.9


def test_equals_seldom_have_a_leader():
    _, named = leaders(population(equals(2, MIXED[0])), markets=200, runs=120, seed=0)
    assert named.count(None) >= 0.92 * len(named)


def test_a_large_edge_is_found():
    pool = [Forecaster("edge", 2.0, 0.002), Forecaster("rival", 0.0, 0.002)]
    assert min(detections(population(pool), markets=600, runs=20, seed=0).values()) >= 0.8
