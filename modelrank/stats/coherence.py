"""Corrects probabilities that cannot all be true at once. Coherent ones come back unchanged.

A *choice* is a set of markets, its *legs*, of which at most one ends YES. A *ladder* is a set of
markets, its *rungs*, that each ask whether the same figure is above or below some threshold.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import fsum

TOLERANCE = 1e-9


def coherent_choice(probabilities: Sequence[float], *, exhaustive: bool) -> list[float]:
    """Returns the probabilities of mutually exclusive outcomes, rescaled to sum to 1 if needed.

    They are rescaled if they sum to more than 1, or if they sum to less and the choice is
    `exhaustive`, which means that one of the outcomes must happen.
    """
    total = fsum(probabilities)
    if total <= 1 + TOLERANCE and (not exhaustive or total >= 1 - TOLERANCE):
        return list(probabilities)
    if total == 0:
        return [1 / len(probabilities) for _ in probabilities]
    return [probability / total for probability in probabilities]


def coherent_ladder(
    probabilities: Sequence[float], rungs: Sequence[tuple[float, str]]
) -> list[float]:
    """Returns the nearest probabilities in which a higher threshold is never likelier to be passed.

    Each rung is a threshold and "above" or "below". The rungs may come in any order, and the result
    keeps that order.
    """
    # NO on "below t" means "t or more", which is a lower bar than "above t".
    order = sorted(range(len(rungs)), key=lambda i: (rungs[i][0], rungs[i][1] == "above"))
    chances = [_of_clearing(probabilities[i], rungs[i][1]) for i in order]
    mended = list(probabilities)
    if all(lower >= higher - TOLERANCE for lower, higher in pairwise(chances)):
        return mended
    from scipy.optimize import isotonic_regression

    fitted = isotonic_regression(chances, increasing=False).x.clip(0, 1)
    for i, chance, fit in zip(order, chances, fitted, strict=True):
        if fit != chance:
            mended[i] = _of_clearing(float(fit), rungs[i][1])
    return mended


def out_of_order(outcomes: Sequence[float], rungs: Sequence[tuple[float, str]]) -> bool:
    """Returns whether no single number could give these outcomes (1 for YES, 0 for NO).

    Each of the `rungs` asks whether that number is "above" or "below" a threshold.
    """
    return coherent_ladder(outcomes, rungs) != list(outcomes)


def _of_clearing(probability: float, direction: str) -> float:
    """Converts the chance of YES on "above" or "below" to the chance of the high side, or back."""
    return probability if direction == "above" else 1 - probability
