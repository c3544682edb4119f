"""Dated, distinct articles for a query or a mandate, newest first, through the cache.

A source that fails is recorded and passed over, so no articles does not mean no news.
Call these outside any transaction.
"""

from collections.abc import Sequence
from dataclasses import replace

from modelrank.evidence import cache, sources
from modelrank.evidence.archive import reading
from modelrank.evidence.cache import Item
from modelrank.evidence.fetching import refresh
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate


def search(router: Router, query: str, *, days: int | None = None, paid: bool = True) -> list[Item]:
    """The keyless searches want every word, so give few: `wording.query_for` picks them.

    With `paid`, Exa is asked too if it has a key and money left.
    """
    days = days or router.settings.evidence.max_age_days
    wants = sources.query_wants(router, query, days, paid=paid)
    # Where a slow source is the only one, there is nothing to go on with but its answer.
    refresh(router, [replace(wants[0], background=False)] if len(wants) == 1 else wants)
    return _read(router, [sources.query_topic(query)], days)


def recent_articles(router: Router, mandate: Mandate, *, days: int | None = None) -> list[Item]:
    """From the mandate's `feeds` and its `search`. It costs nothing."""
    days = days or router.settings.evidence.max_age_days
    refresh(router, sources.mandate_wants(router, mandate, days))
    return _read(router, sources.mandate_topics(mandate), days)


def _read(router: Router, topics: Sequence[str], days: int) -> list[Item]:
    with reading(router) as session:
        return cache.articles(session, topics, router.clock.now(), days)
