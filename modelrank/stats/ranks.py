"""Which of several figures can be told apart, and the ranks that this leaves open."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from modelrank.stats.intervals import DRAWS, TAIL, Estimate


def beats(estimates: Sequence[Estimate | None]) -> NDArray[np.bool_]:
    """`[i, j]` is true where `i` is above `j`, at 95% for all pairs together.

    The figures must come from the same draws. None is neither above nor below any other.
    """
    above = np.zeros((len(estimates), len(estimates)), bool)
    known = {index: e for index, e in enumerate(estimates) if e is not None}
    values = np.array([e.value for e in known.values()])
    errors = np.array([e.value - e.draws for e in known.values()])
    margins, worst = [], np.zeros(DRAWS)
    for error in errors:
        overstated = error - errors
        margin = np.maximum(np.quantile(overstated, 1 - TAIL, axis=1), 0)
        in_margins = overstated[margin > 0] / margin[margin > 0, None]
        worst = np.maximum(worst, in_margins.max(axis=0, initial=0))
        margins.append(margin)
    # Each pair's own margin, stretched until 95% of draws overstate no lead by more.
    stretch = max(1.0, float(np.quantile(worst, 1 - 2 * TAIL)))
    if known:
        leads = values[:, None] - values
        above[np.ix_(list(known), list(known))] = leads > stretch * np.array(margins)
    return above


def rank_ranges(above: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The best and worst rank of each, counted from 1."""
    best, worst = 1 + above.sum(axis=0), len(above) - above.sum(axis=1)
    return list(zip(best.tolist(), worst.tolist(), strict=True))
