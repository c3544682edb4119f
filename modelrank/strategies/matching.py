"""Which strategies a market reaches, by the relevance of its text to their mandates."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from modelrank.strategies.mandate import Mandate

MIN_RELEVANCE = 0.03
RUNNER_UP_SHARE = 0.7


class Subject(NamedTuple):
    """What matching reads of a market."""

    question: str
    description: str
    group: str


@dataclass(frozen=True)
class Match:
    """`terms` are the words that made the match; a generalist's has none."""

    strategy: str
    relevance: float
    terms: tuple[str, ...] = ()


class Matcher:
    """Fitted on the mandates alone, so that no market changes where another one goes."""

    def __init__(self, mandates: Iterable[Mandate], per_market: int) -> None:
        usable = [m for m in mandates if m.front.enabled and m.front.algorithm is None]
        self._specialists = [m for m in usable if not m.front.generalist]
        self._generalists = [m.id for m in usable if m.front.generalist]
        self._per_market = per_market
        versions = " ".join(m.version for m in usable)
        self.digest = hashlib.sha256(f"{per_market} {versions}".encode()).hexdigest()[:12]

    def match(self, subjects: Sequence[Subject]) -> list[list[Match]]:
        found = self._specialists_for(subjects) if self._specialists else [[] for _ in subjects]
        return [m or self._generalists_for(s) for s, m in zip(subjects, found, strict=True)]

    def _generalists_for(self, subject: Subject) -> list[Match]:
        def draw(name: str) -> int:
            return zlib.crc32(hashlib.sha256(f"{name} {subject.group}".encode()).digest())

        return [
            Match(name, 0.0) for name in sorted(self._generalists, key=draw)[: self._per_market]
        ]

    @cached_property
    def _index(self) -> tuple[Any, Any]:
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectorizer = TfidfVectorizer(stop_words="english", sublinear_tf=True)
        texts = [
            f"{' '.join((m.front.title, *m.front.keywords) * 5)} {m.body}"
            for m in self._specialists
        ]
        return vectorizer, vectorizer.fit_transform(texts)

    def _specialists_for(self, subjects: Sequence[Subject]) -> list[list[Match]]:
        vectorizer, mandates = self._index
        scores = (vectorizer.transform([s.question for s in subjects]) @ mandates.T).toarray()
        return [
            [
                Match(self._specialists[i].id, float(row[i]))
                for i in (-row).argsort(kind="stable")[: self._per_market]
                if row[i] >= max(MIN_RELEVANCE, RUNNER_UP_SHARE * row.max())
            ]
            for row in scores
        ]
