"""Dated, distinct articles for a query or a mandate, newest first, through the cache.

A source that fails is recorded and passed over, so no articles does not mean no news.
Call these outside any transaction.
"""

from collections.abc import Sequence

from modelrank.evidence import cache, sources
from modelrank.evidence.cache import Item
from modelrank.evidence.fetching import refresh
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate


def search(router: Router, query: str, *, days: int | None = None, paid: bool = True) -> list[Item]:
    """The keyless searches want every word, so give few: `wording.query_for` picks them.

    With `paid`, Exa is asked too if it has a key and money left.
    """
    return _find(router, (), [query], days, paid)


def recent_articles(router: Router, mandate: Mandate, *, days: int | None = None) -> list[Item]:
    """From the mandate's `feeds` and its `search`. It costs nothing."""
    front = mandate.front
    return _find(router, front.feeds, [front.search] if front.search else [], days, paid=False)


def _find(
    router: Router, feeds: Sequence[str], queries: Sequence[str], days: int | None, paid: bool
) -> list[Item]:
    days = days or router.settings.evidence.max_age_days
    asked = [w for query in queries for w in sources.query_wants(router, query, days, paid=paid)]
    refresh(router, sources.feed_wants(router.settings, feeds) + asked)
    topics = [*map(sources.feed_topic, feeds), *map(sources.query_topic, queries)]
    with router.ledger.read() as session:
        return cache.articles(session, topics, router.clock.now(), days)
