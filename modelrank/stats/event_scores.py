"""Proper scores of one answer to a choice, a ladder or a quantity. Lower is better.

`outcomes` has 1 for each leg that ended YES and 0 for each that ended NO.
"""

from collections.abc import Sequence
from math import fsum, log

import numpy as np

from modelrank.stats.distributions import Distribution
from modelrank.stats.scores import LOG_LOSS_CLIP

CENTRAL_RANGE = (0.1, 0.9)


def choice_brier(probabilities: Sequence[float], outcomes: Sequence[float]) -> float:
    return fsum((p - outcome) ** 2 for p, outcome in zip(probabilities, outcomes, strict=True))


def choice_log_loss(probabilities: Sequence[float], outcomes: Sequence[float]) -> float:
    """If no leg won, what counts is the chance that was left for none of them."""
    won = [p for p, outcome in zip(probabilities, outcomes, strict=True) if outcome]
    return -log(max(won[0] if won else 1 - fsum(probabilities), LOG_LOSS_CLIP))


def ladder_score(probabilities: Sequence[float], outcomes: Sequence[float]) -> float:
    return choice_brier(probabilities, outcomes) / len(outcomes)


def crps(distribution: Distribution, outcome: float) -> float:
    """In the unit of the number: twice the quantile loss, averaged over all levels."""
    levels = distribution.levels
    miss = distribution.values - outcome
    return float(np.trapezoid(2 * ((miss > 0) - levels) * miss, levels))


def covered(distribution: Distribution, outcome: float) -> bool:
    """Whether the outcome lies in the central 80% range."""
    low, high = distribution.quantile(CENTRAL_RANGE)
    return bool(low <= outcome <= high)
