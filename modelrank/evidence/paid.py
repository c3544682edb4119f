"""Buying a search from Exa. Every such search is billed here, whoever pays for it."""

from datetime import timedelta

from modelrank.config.files import MB
from modelrank.evidence.cache import digest
from modelrank.evidence.fetching import LATE_SECONDS
from modelrank.feeds import exa
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.news import NewsPage
from modelrank.ledger.tables import Call
from modelrank.router.budget import SEARCH
from modelrank.router.failures import may_be_served
from modelrank.router.request import Expense
from modelrank.router.router import Router


def search_exa(router: Router, url: str, key: str, query: str, days: int) -> NewsPage:
    """Buys an Exa search, billed to no entrant and within Exa's share of the day's budget.

    Raises `SourceError` or `OverBudget`.
    """
    found: list[NewsPage | SourceError] = []

    def send(call: Call) -> None:
        found.append(ask_exa(router, call, url, key, query, days, LATE_SECONDS))

    name = f"exa/{digest(query, router.clock.now())}"
    price = router.settings.evidence.exa.usd_per_search
    router.pay(Expense(name, "house", usd=price, share=SEARCH), send)
    result = found[0] if found else SourceError("the same search was bought a moment ago")
    if isinstance(result, SourceError):
        raise result
    return result


def ask_exa(
    router: Router, call: Call, url: str, key: str, query: str, days: int | None, seconds: float
) -> NewsPage | SourceError:
    """Runs an Exa search, records its status and fee on `call`, and returns the page or error.

    A refused request is free. A reply that is lost or garbled is billed, at an unknown cost.
    """
    rules = router.settings.evidence
    since = None if days is None else router.clock.now() - timedelta(days=days)
    headers = {"x-api-key": key}
    try:
        with Client(url, headers=headers, timeout_seconds=seconds, max_bytes=2 * MB) as client:
            page, stated = exa.search(client, query, since)
    except SourceError as fault:
        call.error = f"Exa: {fault.reason}"
        if may_be_served(fault.status, fault.sent):
            call.status, call.cost_usd, call.cost_source = "ok", None, None
        return fault
    call.status = "ok"
    call.cost_usd = call.charged_usd = rules.exa.usd_per_search if stated is None else stated
    call.cost_source = "settings" if stated is None else "provider"
    return page
