"""The one meaning of "clearly ahead", and the ranks that it leaves open."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from modelrank.stats.intervals import TAIL, Estimate


def signs(leads: Sequence[Estimate | None]) -> list[int]:
    """1 where a lead is clearly above zero, -1 where clearly below, and otherwise 0.

    That holds at 95% for all the leads together. They must come from the same draws.
    """
    known = [lead for lead in leads if lead]
    if not known:
        return [0] * len(leads)
    both_ways = [*known, *(lead.times(-1) for lead in known)]
    values = np.array([lead.value for lead in both_ways])
    overstated = np.array([lead.value - lead.draws for lead in both_ways])
    margins = np.maximum(np.quantile(overstated, 1 - TAIL, axis=1), 0)
    in_margins = overstated[margins > 0] / margins[margins > 0, None]
    # Each lead's own margin, stretched until 95% of draws overstate no lead by more.
    stretch = max(1.0, float(np.quantile(in_margins.max(axis=0, initial=0), 1 - 2 * TAIL)))
    above, below = (values > stretch * margins).astype(int).reshape(2, -1)
    found = iter((above - below).tolist())
    return [next(found) if lead else 0 for lead in leads]


def beats(estimates: Sequence[Estimate | None]) -> NDArray[np.bool_]:
    """`[i, j]` is true where `i` is clearly above `j`. None is neither above nor below any."""
    above = np.zeros((len(estimates), len(estimates)), int)
    pairs = combinations(estimates, 2)
    leads = [a and b and Estimate(a.value - b.value, a.draws - b.draws) for a, b in pairs]
    above[np.triu_indices(len(estimates), 1)] = signs(leads)
    return np.asarray(above - above.T > 0)


def rank_ranges(above: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The best and worst rank of each, counted from 1."""
    best, worst = 1 + above.sum(axis=0), len(above) - above.sum(axis=1)
    return list(zip(best.tolist(), worst.tolist(), strict=True))
