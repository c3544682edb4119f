"""95% intervals that claim no more than a short or unvarying record shows."""

import numpy as np
from numpy.typing import ArrayLike

from modelrank.stats.intervals import estimate_ratio, interval_of
from modelrank.stats.margins import MIN_GROUPS

# An interval narrower than this is what rounding leaves of identical events.
LEAST_WIDTH = 1e-6


def ratio_interval(
    numerators: ArrayLike, denominators: ArrayLike, events: ArrayLike, limit: float
) -> tuple[float, float] | None:
    """For a ratio of sums that must lie between −`limit` and `limit`. None from one event.

    The spread of few events, or of identical ones, does not show how far the next may differ.
    The interval then allows for an event at either limit.
    """
    interval = interval_of(estimate_ratio(numerators, denominators, events))
    if interval is None:
        return None
    if len(np.unique(events)) < MIN_GROUPS or interval.high - interval.low < LEAST_WIDTH:
        interval = interval_of(estimate_ratio(numerators, denominators, events, (-limit, limit)))
    return interval and (max(interval.low, -limit), min(interval.high, limit))
