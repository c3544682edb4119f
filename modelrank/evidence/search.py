"""Returns distinct articles for a query or a mandate, newest first, through the cache.

A source that fails is recorded and skipped, so an empty result does not prove that there is no
news. Call these functions outside any transaction.
"""

from collections.abc import Sequence
from dataclasses import replace

from modelrank.evidence import cache, sources
from modelrank.evidence.cache import Item, reading
from modelrank.evidence.fetching import refresh
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate


def search(router: Router, query: str, *, days: int | None = None, paid: bool = True) -> list[Item]:
    """Searches the news, and returns the articles of the last `days`, newest first.

    The free searches require every word to match, so give few; `wording.query_for` picks them. With
    `paid`, Exa is asked too if it has a key and money left.
    """
    days = days or router.settings.evidence.max_age_days
    downloads = sources.query_downloads(router, query, days, paid=paid)
    # If there is only one source, its answer is waited for even if it is slow.
    refresh(router, [replace(downloads[0], background=False)] if len(downloads) == 1 else downloads)
    return _read(router, [sources.query_topic(query)], days)


def recent_articles(router: Router, mandate: Mandate, *, days: int | None = None) -> list[Item]:
    """Returns recent articles from the free `feeds` and `search` that a strategy's file names."""
    days = days or router.settings.evidence.max_age_days
    refresh(router, sources.mandate_downloads(router, mandate, days))
    return _read(router, sources.mandate_topics(mandate), days)


def _read(router: Router, topics: Sequence[str], days: int) -> list[Item]:
    with reading(router) as session:
        return cache.articles(session, topics, router.clock.now(), days)
