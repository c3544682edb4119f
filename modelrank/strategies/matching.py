"""Chooses the strategies for a market, by how relevant its text is to their mandates.

A market goes to at most `per_market` *specialists*, which are strategies with a subject. One that
fits no specialist goes to *generalists*, which take any subject.
"""

import hashlib
import inspect
import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from modelrank.strategies.mandate import Mandate

if TYPE_CHECKING:
    from modelrank.strategies.relevance import Index

# Raise this with any change to the scoring, so that open markets are matched again.
METHOD = 3
# A strategy gets a market only if its relevance is at least this share of the best strategy's.
RUNNER_UP_SHARE = 0.7
BATCH = 1000


class Subject(NamedTuple):
    """The parts of a market that matching reads. `is_leg` marks one outcome of a wider question."""

    question: str
    description: str
    group: str
    is_leg: bool = False


@dataclass(frozen=True)
class Match:
    """A strategy that gets a market, with the words that matched, which may be none."""

    strategy: str
    relevance: float
    terms: tuple[str, ...] = ()


class Contest(NamedTuple):
    """The result of matching one market.

    `matches` are the strategies that get it. `losers` are those whose subject fits it too, but less
    well.
    """

    matches: list[Match]
    losers: list[str]


class Matcher:
    """Matches markets to the enabled strategies that use a model.

    It also holds the enabled `algorithms`, by id. They choose their own markets, and do not count
    towards `per_market`, the limit on strategies for one market.

    The scoring depends on the strategies' files (`mandates`) alone, so that no market changes how
    another one scores. `digest` changes whenever a change of those files or of the settings calls
    for matching again.
    """

    def __init__(self, mandates: Collection[Mandate], per_market: int) -> None:
        usable = [m for m in mandates if m.front.enabled and m.front.algorithm is None]
        usable.sort(key=lambda mandate: mandate.id)
        self._specialists = [m for m in usable if not m.front.generalist]
        self._generalists = [m.id for m in usable if m.front.generalist]
        self._per_market = per_market
        inputs = f"{METHOD} {per_market} {' '.join(m.version for m in usable)}"
        self.digest = hashlib.sha256(inputs.encode()).hexdigest()[:12]
        self.algorithms = {m.id: m.algorithm for m in mandates if m.algorithm and m.front.enabled}
        marks = [(m.version, _code(m.algorithm)) for m in mandates if m.id in self.algorithms]
        if marks:
            self.digest = hashlib.sha256(ascii([self.digest, marks]).encode()).hexdigest()[:12]

    def match(self, subjects: Sequence[Subject]) -> list[list[Match]]:
        """Returns for each market the strategies whose subject fits it, the most relevant first.

        A market that fits none gets generalists, which take any subject.
        """
        return [contest.matches for contest in self.contests(subjects)]

    def contests(self, subjects: Sequence[Subject]) -> list[Contest]:
        found: list[Contest] = []
        for start in range(0, len(subjects), BATCH):
            found += self._specialists_for(subjects[start : start + BATCH])
        found = self._shared_by_legs(subjects, found)
        return [
            contest if contest.matches else Contest(self._generalists_for(subject), [])
            for subject, contest in zip(subjects, found, strict=True)
        ]

    def _shared_by_legs(
        self, subjects: Sequence[Subject], found: Sequence[Contest]
    ) -> list[Contest]:
        """Returns the results of matching, with one combined result for all markets of an event.

        An event is one question made of several markets. It is answered whole, so all its markets
        go to the strategies with the highest total relevance to them.
        """
        by_event: dict[str, list[Contest]] = defaultdict(list)
        for subject, contest in zip(subjects, found, strict=True):
            if subject.is_leg:
                by_event[subject.group].append(contest)
        shared = {event: _pooled(x, self._per_market) for event, x in by_event.items()}
        return [shared[s.group] if s.is_leg else m for s, m in zip(subjects, found, strict=True)]

    def _generalists_for(self, subject: Subject) -> list[Match]:
        """Picks among strategies that take any subject, by a hash of the market's group.

        Related markets thus get the same ones.
        """

        def draw(name: str) -> int:
            return zlib.crc32(hashlib.sha256(f"{name} {subject.group}".encode()).digest())

        return [
            Match(name, 0.0) for name in sorted(self._generalists, key=draw)[: self._per_market]
        ]

    @cached_property
    def _index(self) -> "Index":
        # scikit-learn takes a second to import, and most commands never match anything.
        from modelrank.strategies.relevance import Index

        return Index(self._specialists)

    def _specialists_for(self, subjects: Sequence[Subject]) -> list[Contest]:
        if not self._specialists:
            return [Contest([], []) for _ in subjects]
        contests = []
        for row, found in self._index.score([(s.question, s.description) for s in subjects]):
            fitting = sorted(row.nonzero()[0], key=lambda i: -row[i])
            won = [i for i in fitting[: self._per_market] if row[i] >= RUNNER_UP_SHARE * row.max()]
            matches = [
                Match(self._specialists[i].id, float(row[i]), self._index.terms(found, int(i)))
                for i in won
            ]
            losers = [self._specialists[i].id for i in fitting[len(won) :]]
            contests.append(Contest(matches, losers))
        return contests


def _pooled(contests: Sequence[Contest], places: int) -> Contest:
    """Combines several markets' matches into one result, ranking strategies by summed relevance."""
    matches = sorted(
        (x for contest in contests for x in contest.matches), key=lambda x: x.relevance
    )
    totals: dict[str, float] = defaultdict(float)
    for match in matches:
        totals[match.strategy] += match.relevance
    best = {match.strategy: match for match in matches}
    least = RUNNER_UP_SHARE * max(totals.values(), default=0)
    ranked = sorted(totals, key=lambda name: (-totals[name], name))
    won = [name for name in ranked[:places] if totals[name] >= least]
    fitting = dict.fromkeys([*ranked, *(name for contest in contests for name in contest.losers)])
    return Contest([best[name] for name in won], [name for name in fitting if name not in won])


def _code(instance: object) -> str:
    """Returns the source of the module that defines the instance's class, or "" if it has none.

    The source is part of the matcher's digest, so that an edit to an algorithm causes the open
    markets to be offered to it again.
    """
    with suppress(OSError, TypeError):
        return inspect.getsource(inspect.getmodule(type(instance)) or type(instance))
    return ""
