import numpy as np
import pytest

from modelrank.stats.event_scores import choice_brier, choice_log_loss, ladder_score

# One of four legs wins, or none does; and a figure clears from none to all of four rungs.
WINNERS = np.eye(5)[:, :4]
CLEARED = np.tril(np.ones((5, 4)), -1)


@pytest.mark.parametrize(
    ("score", "outcomes"),
    [(choice_brier, WINNERS), (choice_log_loss, WINNERS), (ladder_score, CLEARED)],
)
def test_a_score_is_best_in_expectation_at_the_truth(score, outcomes):
    def expected(truth, belief):
        return sum(p * score(belief @ outcomes, x) for p, x in zip(truth, outcomes, strict=True))

    for truth, other in np.random.default_rng(1).dirichlet([2] * 5, size=(200, 2)):
        assert expected(truth, truth) < expected(truth, other)
