"""Proper scores of binary forecasts, and the weight that each forecast carries."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
LOG_LOSS_CLIP = 0.001


def brier(probability: Floats, outcome: Floats) -> Floats:
    return (probability - outcome) ** 2


def log_loss(probability: Floats, outcome: Floats) -> Floats:
    clipped = np.clip(probability, LOG_LOSS_CLIP, 1 - LOG_LOSS_CLIP)
    return -np.log(np.where(outcome == 1, clipped, 1 - clipped))


def time_weights(series: Ints, time: Ints, end: Ints) -> Floats:
    """Returns each forecast's weight: the share of its series' time for which it was the latest.

    Forecasts with the same number in `series` update one another, and their weights sum to 1. A
    forecast stands until a later one in its series, or until `end`, which must be later than
    `time`. Forecasts made at the same instant split their interval evenly.
    """
    if not len(series):
        return np.zeros(0)
    order = np.lexsort((time, series))
    series, time, end = series[order], time[order], end[order]
    new_instant = np.r_[True, (series[1:] != series[:-1]) | (time[1:] != time[:-1])]
    instant = np.cumsum(new_instant) - 1
    series, time, end = series[new_instant], time[new_instant], end[new_instant]
    first = np.r_[True, series[1:] != series[:-1]]
    until = np.where(np.r_[first[1:], True], end, np.roll(time, -1))
    covered = (end - time)[first][np.cumsum(first) - 1]
    weights = np.empty(len(order))
    weights[order] = ((until - time) / covered / np.bincount(instant))[instant]
    return weights
