"""Finds the words that say what a question or an article is about."""

import re
from functools import lru_cache

QUERY_WORDS = 4
_WORD = re.compile(r"\b[^\W\d_][^\W_]*(?:&[^\W_]+)?")
# These words say nothing of a subject. They are grammar, dates, and terms that any market uses.
_FILLER = frozenset(
    _WORD.findall(
        """a about above across after again against all also am an and another any are as at be
        because been before being below between both but by can could did do does during each
        either for from had has have he her his how if in into is it its least less more most no
        nor not of on once one only or other our out over per she should since so than that the
        their then there these they this those through to under until up upon was we were what
        when whether which while who will with within without would yes you your
        january february march april may june july august september october november december
        jan feb mar apr jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday
        saturday sunday day days week weeks month months year years today pm et utc end next
        according close closes exceed exceeds first get greater happen new higher lower officially
        percent published reach reported resolve resolves said says value"""
    )
)


def query_for(question: str) -> str:
    """Returns a few of the question's words to search for, preferring names.

    Numbers are left out, so questions that differ only in a threshold give the same query.
    """
    words = list({word.casefold(): word for word in _words(question)}.values())
    chosen = sorted(words, key=lambda word: word.islower())[:QUERY_WORDS]
    return " ".join(word for word in words if word in chosen)


@lru_cache(maxsize=4096)
def terms(text: str) -> frozenset[str]:
    """Returns the stems of a text's meaningful words, for comparing it with other texts."""
    return frozenset(_stem(word.casefold()) for word in _words(text))


def _words(text: str) -> list[str]:
    return [w for w in _WORD.findall(text) if len(w) > 1 and w.casefold() not in _FILLER]


def _stem(word: str) -> str:
    """Strips a common ending, so that "rates" matches "rate", and "approved" "approves"."""
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$", "", word)
