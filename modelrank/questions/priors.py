"""Opening prices from a subject's own history. Arithmetic only."""

import math
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import ROUND_HALF_UP, Decimal

import numpy as np

MIN_CASES = 12
# Nearer to certainty there is little to forecast, and strategies may not open a position.
MIN_PRICE = 0.03
OUTER_QUANTILE = 0.15
MEAN_SPAN = 6


def rounded(value: float, decimals: int) -> float:
    """Halves go away from zero, as in a published table. Float noise is removed first."""
    exact = Decimal(f"{value:.10f}").quantize(Decimal(1).scaleb(-decimals), ROUND_HALF_UP)
    return float(exact) + 0.0


def frequency(happened: Iterable[bool]) -> float | None:
    """With half a case added to each side, so never 0 or 1. None from too few cases."""
    cases = list(happened)
    return (sum(cases) + 0.5) / (len(cases) + 1) if len(cases) >= MIN_CASES else None


def walk(values: Sequence[float], steps: int) -> list[float]:
    """The last value, moved as the series has moved over each earlier run of `steps`.

    Each move counts in both directions, so that a past trend is not taken for a forecast.
    """
    pairs = list(zip(values, values[steps:], strict=False))
    if pairs and min(values) > 0:
        return [values[-1] * ratio for a, b in pairs for ratio in (b / a, a / b)]
    return [values[-1] + move for a, b in pairs for move in (b - a, a - b)]


def around_mean(values: Sequence[float], steps: int) -> list[float]:
    """For changes, which do not persist: the recent mean, plus each past error of that mean."""
    means = [sum(values[i - MEAN_SPAN : i]) / MEAN_SPAN for i in range(MEAN_SPAN, len(values) + 1)]
    later = values[MEAN_SPAN - 1 + steps :]
    return [means[-1] + actual - mean for mean, actual in zip(means, later, strict=False)]


def ladder(cases: Sequence[float], rungs: int, decimals: int) -> dict[float, float]:
    """Pass thresholds across the cases, each with the share of cases strictly above it."""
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
    """Of the waits (begun, ended) that lasted `age` days, the share that ended in the next `days`.

    Waits too young to have been watched that long are left out, whether they ended or not.
    """
    lengths = [
        (ended - begun).days if ended else math.inf
        for begun, ended in waits
        if (today - begun).days >= age + days
    ]
    return frequency(length < age + days for length in lengths if length >= age)


def _round_step(at_most: float) -> float:
    power = 10.0 ** math.floor(math.log10(at_most) + 1e-9)
    return max(power * n for n in (1, 2, 5) if power * n <= at_most * (1 + 1e-8))
