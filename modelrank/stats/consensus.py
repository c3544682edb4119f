"""Blends forecasts into one: the market's price, moved a little towards the entrants' median."""

import numpy as np

from modelrank.stats.scores import Floats

MIN_ENTRANTS = 3
MEDIAN_WEIGHT = 0.25
CLIP = 0.01


def consensus(price: Floats, median: Floats) -> Floats:
    """Returns the price moved by `MEDIAN_WEIGHT` of the way towards the median, in log-odds.

    The move is computed from clipped values, so that a 0 or a 1 cannot make it infinite.
    """
    move = MEDIAN_WEIGHT * (_clipped_log_odds(median) - _clipped_log_odds(price))
    yes: Floats = price * np.exp(move)
    return yes / (yes + (1 - price))


def _clipped_log_odds(probability: Floats) -> Floats:
    clipped = np.clip(probability, CLIP, 1 - CLIP)
    return np.log(clipped / (1 - clipped))
