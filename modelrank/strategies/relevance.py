"""Scores a market's text against strategies' files (*mandates*), by the words that they share.

A *term* is a word or phrase from a mandate's keywords, title or body, with letter case and plurals
folded. A market's *relevance* to a mandate is the sum of the weights of the terms found in it.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, strip_accents_unicode

from modelrank.strategies.mandate import Mandate

# The least score at which a market fits a strategy. For scale, a one-word keyword that only one
# strategy has, found in the question, scores 1.
MIN_RELEVANCE = 0.5
EXTRA_WORD = 0.5
TITLE_WORD = 0.3
BODY_WORD = 0.05
# These weights are for a strategy with no keywords, whose title and text alone tell its subject.
TITLE_WORD_ALONE = 1.0
BODY_WORD_ALONE = 0.3
DESCRIPTION_SHARE = 0.25
DESCRIPTION_CHARS = 600
MAX_TERMS = 8

Phrase = tuple[str, ...]
Terms = dict[str, float]

# Questions and mandates use these words whatever their subject, so they count only as keywords.
_FORECASTING = """
    above announce announced answer base chance close count cover data date day deadline end event
    evidence forecast forecaster good happen high hit just know large level likely low make
    mandate market month new news number official outcome percent point price probability question
    rate reach read release report resolution resolve result say source start strategy think time
    use usually watch week win winner world year yes january february march april june july
    august september october november december
"""
_COMMON = ENGLISH_STOP_WORDS | frozenset(_FORECASTING.split())
# Scripts written without spaces are taken a character at a time.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+|\d+")


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    """Returns the word in lower case and without a plural ending.

    A stop word in capitals is kept as it is, so that "WHO" stays distinct from "who".
    """
    small = word.casefold()
    if small in ENGLISH_STOP_WORDS:
        return word if word.isupper() and len(word) > 1 else small
    if len(small) < 4 or small in _COMMON:
        return small
    return re.sub(
        r"(?<=..[^aeiou])ies$", "y", re.sub(r"(?<=ch|sh|ss)es$|(?<!ie)(?<!s)s$", "", small)
    )


def _phrase(text: str) -> Phrase:
    return tuple(map(_stem, _WORD.findall(strip_accents_unicode(text))))


def _telling_words(text: str) -> dict[str, str]:
    """Maps the stem of each word that hints at the text's subject to one spelling of that word."""
    words = _WORD.findall(strip_accents_unicode(text))
    kept = (w for w in words if len(w) > 2 and w.isalpha() and _stem(w) not in _COMMON)
    return {_stem(word): word.lower() for word in kept}


def _weighted_terms(mandate: Mandate) -> Iterator[tuple[str, str, float]]:
    """Yields the mandate's terms as (term, spelling, weight): from its body, title, then keywords.

    In that order, a later and stronger use of a term replaces an earlier one in a dict.
    """
    front = mandate.front
    in_body, in_title = (
        (BODY_WORD, TITLE_WORD) if front.keywords else (BODY_WORD_ALONE, TITLE_WORD_ALONE)
    )
    for text, weight in ((mandate.body, in_body), (front.title, in_title)):
        yield from ((term, word, weight) for term, word in _telling_words(text).items())
    for keyword in front.keywords:
        if phrase := _phrase(keyword):
            yield " ".join(phrase), keyword, 1 + EXTRA_WORD * (len(phrase) - 1)


class Index:
    """A table of each term's weight for each mandate, against which markets are scored."""

    def __init__(self, mandates: Sequence[Mandate]) -> None:
        terms = [list(_weighted_terms(mandate)) for mandate in mandates]
        self._spellings = [{term: word for term, word, _ in own} for own in terms]
        self._vectorizer = DictVectorizer()
        # The empty term is never found. It keeps the matrix whole when mandates have no words.
        rows = [{"": 1.0} | {term: weight for term, _, weight in own} for own in terms]
        self._own = self._vectorizer.fit_transform(rows).toarray()
        # A term that several mandates claim says less about which of them fits best.
        self._shared = self._own * np.sqrt(self._own / self._own.sum(axis=0))
        self._columns: dict[str, int] = self._vectorizer.vocabulary_
        phrases = [term.split() for term in self._columns]
        self._beginnings = {" ".join(p[:n]) for p in phrases for n in range(1, len(p))}

    def score(self, texts: Sequence[tuple[str, str]]) -> list[tuple[NDArray[np.float64], Terms]]:
        """Scores markets, each given as its question and description, against the mandates.

        Returns, for each market, an array of its relevance to each mandate and the terms found in
        it.
        """
        found = [
            dict.fromkeys(self._find(description[:DESCRIPTION_CHARS]), DESCRIPTION_SHARE)
            | dict.fromkeys(self._find(question), 1.0)
            for question, description in texts
        ]
        markets = self._vectorizer.transform(found)
        # The minimum is tested on weights that are not reduced for shared terms, so that adding a
        # mandate never disqualifies another.
        qualifies = markets @ self._own.T >= MIN_RELEVANCE
        scores = np.round(markets @ self._shared.T, 9) * qualifies
        return list(zip(scores, found, strict=True))

    def terms(self, found: Terms, mandate: int) -> tuple[str, ...]:
        """Returns the `found` terms that counted most for a mandate, as the mandate spells them."""
        spellings, weights = self._spellings[mandate], self._shared[mandate]
        worth = {t: found[t] * weights[self._columns[t]] for t in found if t in spellings}
        best = sorted(worth, key=lambda term: -worth[term])[:MAX_TERMS]
        return tuple(spellings[term] for term in best if worth[term] >= worth[best[0]] / 10)

    def _find(self, text: str) -> Iterator[str]:
        begun: list[str] = []
        for word in _phrase(text):
            ending_here = [word, *(f"{start} {word}" for start in begun)]
            yield from (term for term in ending_here if term in self._columns)
            begun = [term for term in ending_here if term in self._beginnings]
