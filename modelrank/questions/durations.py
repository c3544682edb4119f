"""Questions on whether a wait ends in a given month, priced from how long such waits have run."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from modelrank.questions import priors
from modelrank.questions.kind import DAY, Finding, NotYet, start_of

PER_SUBJECT = 2
Waits = Mapping[str, tuple[date, date | None]]
"""When each began and, if it has, when it ended."""


def likeliest(waits: Waits, first: date, last: date, today: date) -> dict[str, float]:
    """The open waits most likely to end from `first` to `last`, each with that chance."""
    days = (last - first).days + 1
    chances = {
        name: priors.hazard(waits.values(), (first - begun).days, days, today) or 0.0
        for name, (begun, ended) in waits.items()
        if ended is None
    }
    best = sorted(chances, key=lambda name: (-chances[name], name))[:PER_SUBJECT]
    return {name: chances[name] for name in best if chances[name] >= priors.MIN_PRICE}


def finding(ended: date | None, last: date, today: date, evidence: Mapping[str, Any]) -> Finding:
    """For the month that ends on `last`. NO waits a few days, in case the record lags."""
    if ended and ended < last.replace(day=1):
        return Finding(
            "CANCEL", {**evidence, "reason": "it happened during trading"}, start_of(ended)
        )
    if ended and ended <= last:
        return Finding("YES", evidence, start_of(ended))
    if today <= last + 3 * DAY:
        raise NotYet("it has not happened so far")
    return Finding("NO", evidence, start_of(last + DAY))
