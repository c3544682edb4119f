"""Computes the figures that a question can ask about a series."""

from collections.abc import Mapping
from datetime import date

from dateutil.relativedelta import relativedelta


def measured(history: Mapping[date, float], measure: str, months: int) -> Mapping[date, float]:
    """Returns a series as its "level", "change", "percent" change or "yearly" percent change.

    `months` is the length of one period. Values are paired by date, so a value whose earlier period
    is missing is left out.
    """
    if measure == "level":
        return history
    back = relativedelta(months=12 if measure == "yearly" else months)
    pairs = {day: (history[day - back], v) for day, v in history.items() if day - back in history}
    if measure == "change":
        return {day: new - old for day, (old, new) in pairs.items()}
    return {day: 100 * (new - old) / old for day, (old, new) in pairs.items() if old}
