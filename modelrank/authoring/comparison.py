"""Defines what every kind of comparison offers, and what it tells the author about its run.

A comparison has two *sides*, a and b, which are given the same markets. A *try* is a pair of sides
that has been compared on one source of markets: a file of recorded ones, or the ledger. Tries are
counted, since the best of many looks better than it is.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple, TypeVar

from modelrank.authoring.billing import Bill
from modelrank.authoring.pairing import Pairing
from modelrank.config.clock import start_of
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.display.formats import count, dollars
from modelrank.evidence.cache import digest
from modelrank.ledger import clean_dates, meta
from modelrank.ledger.database import Ledger
from modelrank.stats import planning

T = TypeVar("T")
SEVERAL_TRIES = 3


class Step(NamedTuple):
    """A finished prompt of `side`, "a" or "b". `error` says why it got no answer, if so."""

    side: str
    error: str | None


@dataclass
class Comparison(ABC):
    """A comparison that is ready to run. Nothing is spent until `run` is called.

    `notices` are for the author to read first. `source` names where the markets come from, so that
    repeated comparisons on the same ones can be counted. `bill` is None where no model is called.
    """

    names: tuple[str, str]
    source: str
    notices: list[str]
    bill: Bill | None

    @abstractmethod
    def run(self) -> Iterator[Step]: ...

    @abstractmethod
    def result(self) -> Pairing: ...


def clean_first(
    timed: Sequence[tuple[T, datetime, Collection[str]]],
    clean_date: date | None,
    model: ModelSettings,
    settings: Settings,
) -> tuple[list[T], str]:
    """Returns the past questions to compare on, and a sentence that tells the author which.

    The model's training ended before `clean_date`, so it cannot know the outcomes of questions
    asked from then on. Only those are used, if they span enough groups of related markets to name a
    winner. Otherwise all are used. `timed` holds each item with its time and its groups.
    """
    everything = [brief for brief, _, _ in timed]
    warning = f"Warning: {model.name} may remember these outcomes."
    advice = f" Give it {clean_dates.MEND} in the settings." if clean_dates.undated(model) else ""
    if clean_date is None:
        return everything, warning + advice
    clean = [x for x in timed if x[1] >= start_of(clean_date)]
    groups = len({group for _, _, own in clean for group in own})
    since = f"from {clean_date} on, which {model.name} cannot remember"
    if len(clean) == len(timed):
        return everything, f"All of them date {since}."
    if groups >= settings.leaderboard.min_groups:
        return [brief for brief, _, _ in clean], f"It takes only those {since}."
    few = f"Those from {clean_date} on, which it cannot, make {count(groups, 'group')}: too few."
    return everything, f"{warning} {few}{advice}"


def power_notice(markets: int, groups: int, settings: Settings) -> list[str]:
    """Returns sentences on how many markets are compared, and the least gap that they can show."""
    given = f"Each side gets {count(markets, 'resolved market')}, in {count(groups, 'group')}."
    if groups < (needed := settings.leaderboard.min_groups):
        advice = "Try a larger --tape, or --all-markets."
        return [given, f"Warning: a verdict needs {needed} groups. {advice}"]
    edge = planning.least_edge(groups, show_price=settings.wakeup.show_price)
    typical = f"Good models differ by about {planning.TYPICAL_EDGE}."
    return [given, f"Those could show a difference of about {edge:.3f} in Brier score. {typical}"]


def cost_notice(usd: float | None, calls: int, model: ModelSettings, settings: Settings) -> str:
    cost = "unknown" if usd is None else f"about {dollars(usd)}"
    return (
        f"Likely cost: {cost} for about {count(calls, 'call')} to {model.name}, not counting "
        f"reasoning tokens. It counts against the home's {dollars(settings.budget.usd_per_day)} "
        "a day."
    )


def count_try(ledger: Ledger, source: str, names: tuple[str, str]) -> int:
    """Records this comparison, and returns how many on `source` have involved either strategy.

    The best of many comparisons looks better than it is, so the author is warned by this count.
    """
    key = f"tries/{digest(source)}"
    with ledger.write() as session:
        tries = json.loads(meta.get(session, key) or "[]")
        if sorted(names) not in tries:
            tries.append(sorted(names))
            meta.put(session, key, json.dumps(tries))
    subjects = set(map(_subject, names))
    return sum(not subjects.isdisjoint(map(_subject, pair)) for pair in tries)


def tries_caution(tries: int) -> str | None:
    if tries < SEVERAL_TRIES:
        return None
    return (
        f"That makes {tries} tries on these briefs. The best of them will look better than it is, "
        "as part of its lead is luck. Confirm it on briefs that resolve later, or another --tape."
    )


def _subject(name: str) -> str:
    """Returns the strategy in a name like "oil@3fa2", or "" if it names a change of settings."""
    strategy, at, _ = name.partition("@")
    return strategy if at else ""
