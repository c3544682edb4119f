"""Mending probabilities that cannot all hold at once. Coherent ones come back unchanged."""

from collections.abc import Sequence
from itertools import pairwise
from math import fsum

TOLERANCE = 1e-9


def coherent_choice(probabilities: Sequence[float], *, exhaustive: bool) -> list[float]:
    """Rescaled to sum to 1 if they sum to more, or if one of the legs must win."""
    total = fsum(probabilities)
    if total <= 1 + TOLERANCE and (not exhaustive or total >= 1 - TOLERANCE):
        return list(probabilities)
    if total == 0:
        return [1 / len(probabilities) for _ in probabilities]
    return [probability / total for probability in probabilities]


def coherent_ladder(
    probabilities: Sequence[float], rungs: Sequence[tuple[float, str]]
) -> list[float]:
    """The nearest under which clearing a higher threshold is never the likelier.

    Each rung is a threshold and "above" or "below". They may come in any order.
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
    """Whether no one figure could have settled these rungs so."""
    return coherent_ladder(outcomes, rungs) != list(outcomes)


def _of_clearing(probability: float, direction: str) -> float:
    """Between the chance of YES and the chance that the figure is on the high side, either way."""
    return probability if direction == "above" else 1 - probability
