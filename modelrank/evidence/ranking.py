"""Which articles matter most to a group of markets."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import chain, zip_longest
from math import ceil, log

from modelrank.evidence.cache import Item
from modelrank.evidence.wording import terms

HALF_LIFE = timedelta(days=7)
MAX_RANKED = 40
# The newest of the articles that share no word with any market, as the mandate's background.
BACKGROUND = 3
TELLING_TERMS = 3


def rank(articles: Sequence[Item], questions: Iterable[str], now: datetime) -> list[Item]:
    """Best first. The questions take turns, so that one busy subject cannot crowd out the rest."""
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
    """Whether the headline is about the question itself, and not just about its field."""
    asked = terms(question)
    needed = min(len(asked), TELLING_TERMS, max(2, ceil(len(asked) / 2)))
    return len(asked & terms(article.title)) >= max(needed, 1)


def _score(
    article: Item, asked: frozenset[str], rarity: Mapping[str, float], now: datetime
) -> float:
    """Rare words count for more, and a word of the headline twice as much as one of the text."""
    title = asked & terms(article.title)
    shared = sorted(title | (asked & terms(article.text)))
    weight = sum(rarity[term] * (2 if term in title else 1) for term in shared)
    return float(weight * 0.5 ** ((now - article.published) / HALF_LIFE))
