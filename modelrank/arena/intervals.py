"""Computes 95% intervals that stay wide when the events are few, or their results identical."""

import numpy as np
from numpy.typing import ArrayLike

from modelrank.stats.intervals import estimate_ratio, interval_of
from modelrank.stats.margins import MIN_GROUPS

# An interval narrower than this is only the rounding error of identical results.
LEAST_WIDTH = 1e-6


def ratio_interval(
    numerators: ArrayLike, denominators: ArrayLike, events: ArrayLike, limit: float
) -> tuple[float, float] | None:
    """Returns the 95% interval of Σ numerators ÷ Σ denominators, which must lie within ±`limit`.

    `events` labels each observation's event. With fewer than two events the result is None. The
    spread of a few events, or of identical ones, does not show how far the next may differ, so the
    interval then allows for an event at either limit.
    """
    interval = interval_of(estimate_ratio(numerators, denominators, events))
    if interval is None:
        return None
    if len(np.unique(events)) < MIN_GROUPS or interval.high - interval.low < LEAST_WIDTH:
        interval = interval_of(estimate_ratio(numerators, denominators, events, (-limit, limit)))
    return interval and (max(interval.low, -limit), min(interval.high, limit))
