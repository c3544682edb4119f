"""Prices and resolves questions on whether something awaited happens in a given month.

A *wait* runs from one event to another, such as from a rule's proposal to its final publication.
Its chance of ending in the month comes from how long similar waits have lasted.
"""

from collections.abc import Mapping
from datetime import date
from typing import Any

from modelrank.config.clock import DAY, start_of
from modelrank.questions import priors
from modelrank.questions.kind import Finding, NotYet

PER_SUBJECT = 2
Waits = Mapping[str, tuple[date, date | None]]
"""By name, the day on which each wait began, and the day on which it ended or None."""


def likeliest(waits: Waits, first: date, last: date, today: date) -> dict[str, float]:
    """Returns the few awaited events most likely to happen from `first` to `last`, with chances."""
    days = (last - first).days + 1
    chances = {
        name: priors.hazard(waits.values(), (first - begun).days, days, today) or 0.0
        for name, (begun, ended) in waits.items()
        if ended is None
    }
    best = sorted(chances, key=lambda name: (-chances[name], name))[:PER_SUBJECT]
    return {name: chances[name] for name in best if chances[name] >= priors.MIN_PRICE}


def finding(ended: date | None, last: date, today: date, evidence: Mapping[str, Any]) -> Finding:
    """Returns the outcome of "did the awaited event happen in the month that ends on `last`?".

    `ended` is the day on which it happened, if it has. A day before that month cancels the market.
    NO is given only a few days after the month, in case the source lags, and until then this raises
    NotYet.
    """
    if ended and ended < last.replace(day=1):
        return Finding(
            "CANCEL", {**evidence, "reason": "it happened during trading"}, start_of(ended)
        )
    if ended and ended <= last:
        return Finding("YES", evidence, start_of(ended))
    if today <= last + 3 * DAY:
        raise NotYet("it has not happened so far")
    return Finding("NO", evidence, start_of(last + DAY))
