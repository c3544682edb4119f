"""Computes opening prices from a subject's own history. It reads no source and no ledger.

A *case* is one value that the coming figure might take, made from how the figure moved before.
"""

import math
from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np

from modelrank.stats.rounding import rounded

MIN_CASES = 12
# No market opens nearer than this to 0 or 1, where there is little to forecast and strategies may
# not open a position.
MIN_PRICE = 0.03
# About this share of the cases lies below the lowest threshold, and as many above the highest.
OUTER_QUANTILE = 0.15
MEAN_SPAN = 6


def frequency(happened: Iterable[bool]) -> float | None:
    """Returns the share of cases that are true, or None if there are too few cases.

    Half a case is added to each side, so the share is never 0 or 1.
    """
    cases = list(happened)
    return (sum(cases) + 0.5) / (len(cases) + 1) if len(cases) >= MIN_CASES else None


def walk(values: Sequence[float], steps: int) -> list[float]:
    """Returns possible values `steps` periods ahead, by applying past moves to the last value.

    Every past move over `steps` periods is applied in both directions, so that a past trend is not
    taken for a forecast. Moves are ratios if all the values are positive, and differences
    otherwise.
    """
    pairs = list(zip(values, values[steps:], strict=False))
    if pairs and min(values) > 0:
        return [values[-1] * ratio for a, b in pairs for ratio in (b / a, a / b)]
    return [values[-1] + move for a, b in pairs for move in (b - a, a - b)]


def around_mean(values: Sequence[float], steps: int) -> list[float]:
    """Returns possible values `steps` periods ahead, scattered around the recent mean.

    Each is that mean plus one of the errors that such a mean made as a forecast in the past. This
    suits a series of changes, in which one period's value does not carry over to the next.
    """
    means = [sum(values[i - MEAN_SPAN : i]) / MEAN_SPAN for i in range(MEAN_SPAN, len(values) + 1)]
    later = values[MEAN_SPAN - 1 + steps :]
    return [means[-1] + actual - mean for mean, actual in zip(means, later, strict=False)]


def ladder(cases: Sequence[float], rungs: int, decimals: int) -> dict[float, float]:
    """Returns up to `rungs` round thresholds on a figure, each with its opening price.

    `cases` are values that the figure might take. A price is about the share of them strictly above
    the threshold. Thresholds whose price is near 0 or 1 are left out.
    """
    if len(cases) < MIN_CASES:
        return {}
    cases = [rounded(case, decimals) for case in cases]
    low, high = np.quantile(cases, [OUTER_QUANTILE, 1 - OUTER_QUANTILE])
    step = _round_step(max((high - low) / rungs / 2, 10.0**-decimals))
    levels = np.linspace(OUTER_QUANTILE, 1 - OUTER_QUANTILE, rungs) if rungs > 1 else [0.5]
    marks = {rounded(round(x / step) * step, decimals) for x in np.quantile(cases, levels)}
    prices = {mark: frequency(case > mark for case in cases) for mark in sorted(marks)}
    return {mark: p for mark, p in prices.items() if p and MIN_PRICE <= p <= 1 - MIN_PRICE}


def hazard(
    waits: Iterable[tuple[date, date | None]], age: int, days: int, today: date
) -> float | None:
    """Returns the chance that a wait which has lasted `age` days ends in the next `days` days.

    It is estimated from `waits`, each a start date and an end date or None, and is None if they are
    too few. Waits that began under `age + days` days ago are left out, whether they ended or not.
    """
    lengths = [
        (ended - begun).days if ended else math.inf
        for begun, ended in waits
        if (today - begun).days >= age + days
    ]
    return frequency(length < age + days for length in lengths if length >= age)


def _round_step(at_most: float) -> float:
    """Returns the largest of 1, 2 or 5 times a power of ten that is not above `at_most`."""
    power = 10.0 ** math.floor(math.log10(at_most) + 1e-9)
    return max(power * n for n in (1, 2, 5) if power * n <= at_most * (1 + 1e-8))
