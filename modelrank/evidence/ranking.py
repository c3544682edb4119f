"""Ranks articles by their relevance to a group of markets."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import chain, zip_longest
from math import ceil, log

from modelrank.evidence.cache import Item
from modelrank.evidence.wording import terms

HALF_LIFE = timedelta(days=7)
MAX_RANKED = 40
# This many articles that share no word with any market are kept too, as general background.
BACKGROUND = 3
# A headline that shares this many words with a question is about it, however long the question is.
TELLING_TERMS = 3


def rank(articles: Sequence[Item], questions: Iterable[str], now: datetime) -> list[Item]:
    """Returns the articles that are most relevant to the questions, best first.

    The questions take turns to pick, so that one busy subject cannot crowd out the rest.
    """
    counts = Counter(term for a in articles for term in terms(a.title) | terms(a.text))
    rarity = {term: log(1 + len(articles) / count) for term, count in counts.items()}
    queues = []
    for asked in dict.fromkeys(map(terms, questions)):
        scores = {article: _score(article, asked, rarity, now) for article in articles}
        queues.append(sorted(filter(scores.get, articles), key=lambda a: -scores[a]))
    relevant = dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*queues))))
    rest = [article for article in articles if article not in relevant]
    return [*relevant, *rest[:BACKGROUND]][:MAX_RANKED]


def bears_on(article: Item, question: str) -> bool:
    """Returns whether the headline shares enough words with the question to be about it."""
    asked = terms(question)
    needed = min(len(asked), TELLING_TERMS, max(2, ceil(len(asked) / 2)))
    return len(asked & terms(article.title)) >= max(needed, 1)


def _score(
    article: Item, asked: frozenset[str], rarity: Mapping[str, float], now: datetime
) -> float:
    """Scores an article by the words that it shares with a question, halved for each week of age.

    Rare words count for more, and a word in the headline counts twice as much as one in the text.
    """
    title = asked & terms(article.title)
    shared = sorted(title | (asked & terms(article.text)))
    weight = sum(rarity[term] * (2 if term in title else 1) for term in shared)
    return float(weight * 0.5 ** ((now - article.published) / HALF_LIFE))
