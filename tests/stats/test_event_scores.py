import numpy as np
import pytest
from scipy.stats import norm

from modelrank.stats.distributions import from_percentiles
from modelrank.stats.event_scores import choice_brier, choice_log_loss, covered, crps, ladder_score

LEVELS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
# One of four legs wins, or none does; and a figure clears from none to all of four rungs.
WINNERS = np.eye(5)[:, :4]
CLEARED = np.tril(np.ones((5, 4)), -1)


def normal(mean=0.0, spread=1.0):
    return from_percentiles({level: norm.ppf(level, mean, spread) for level in LEVELS})


@pytest.mark.parametrize(
    ("score", "outcomes"),
    [(choice_brier, WINNERS), (choice_log_loss, WINNERS), (ladder_score, CLEARED)],
)
def test_a_score_is_best_in_expectation_at_the_truth(score, outcomes):
    def expected(truth, belief):
        return sum(p * score(belief @ outcomes, x) for p, x in zip(truth, outcomes, strict=True))

    for truth, other in np.random.default_rng(1).dirichlet([2] * 5, size=(200, 2)):
        assert expected(truth, truth) < expected(truth, other)


def test_crps_is_best_in_expectation_at_the_truth():
    outcomes = normal().quantile(np.linspace(0.0025, 0.9975, 200))
    beliefs = [normal(), normal(0.2), normal(-0.2), normal(spread=0.8), normal(spread=1.25)]
    assert np.argmin([sum(crps(belief, x) for x in outcomes) for belief in beliefs]) == 0


@pytest.mark.parametrize("z", [0, 1, -2.5, 40])
def test_crps_agrees_with_the_formula_for_a_normal(z):
    exact = z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - 1 / np.sqrt(np.pi)
    assert crps(normal(), z) == pytest.approx(exact, rel=0.01)


def test_the_central_range_runs_from_the_tenth_percentile_to_the_ninetieth():
    assert [covered(normal(), z) for z in (-1.3, -1.27, 1.27, 1.3)] == [False, True, True, False]
