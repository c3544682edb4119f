"""Searching Exa on the house's bill, within a share of the day's budget."""

from datetime import timedelta
from functools import partial

from modelrank.config.files import MB
from modelrank.evidence.cache import digest
from modelrank.feeds import exa
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.news import Page
from modelrank.router import budget
from modelrank.router.failures import may_be_served
from modelrank.router.router import Router


def search_exa(router: Router, url: str, key: str, query: str, days: int) -> Page:
    name = f"exa/{digest(query, router.clock.now())}"
    price = router.settings.evidence.exa.usd_per_search
    buy = partial(ask_exa, router, url, key, query, days)
    result = router.purchase(name, "house", price, buy, share=budget.SEARCH)
    if isinstance(result, SourceError):
        raise result
    return result


def ask_exa(
    router: Router, url: str, key: str, query: str, days: int | None
) -> tuple[Page | SourceError, float | None]:
    """A refusal is raised, and is free. A reply that is lost or garbled may have been billed."""
    timeout, headers = router.settings.evidence.timeout_seconds, {"x-api-key": key}
    try:
        with Client(url, headers=headers, timeout_seconds=timeout, max_bytes=2 * MB) as client:
            since = None if days is None else router.clock.now() - timedelta(days=days)
            return exa.search(client, query, since)
    except SourceError as fault:
        refused = fault.status is not None and not may_be_served(fault.status)
        if refused or str(fault).startswith(f"{url}/search: Connect"):
            raise
        return fault, None
