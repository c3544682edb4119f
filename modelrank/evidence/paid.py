"""Searching Exa on the house's bill, within a share of the day's budget."""

from datetime import date, timedelta

from modelrank.config.files import MB
from modelrank.evidence.cache import digest
from modelrank.feeds import exa
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.news import Page
from modelrank.ledger.database import lock
from modelrank.ledger.tables.evidence import SearchSpend
from modelrank.router import budget
from modelrank.router.budget import OverBudget
from modelrank.router.router import Router


def search_exa(router: Router, url: str, key: str, query: str, days: int) -> Page:
    rules, day = router.settings.evidence, router.wall.now().date()
    price, charged = rules.exa.usd_per_search, 0.0

    def buy() -> tuple[Page | SourceError, float | None]:
        nonlocal charged
        bought = ask_exa(router, url, key, query, days)
        charged = price if bought[1] is None else bought[1]
        return bought

    _set_aside(router, day, price)
    try:
        result = router.purchase(f"exa/{digest(query, router.clock.now())}", "house", price, buy)
    finally:
        with router.ledger.write() as session:
            lock(session, "search spend")
            session.get_one(SearchSpend, day).usd += charged - price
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
        if fault.status is not None or str(fault).startswith(f"{url}/search: Connect"):
            raise
        return fault, None


def _set_aside(router: Router, day: date, usd: float) -> None:
    cap, share = router.settings.budget.usd_per_day, router.settings.evidence.exa.budget_share
    with router.ledger.write() as session:
        lock(session, "search spend")
        row = session.get(SearchSpend, day) or SearchSpend(day=day)
        if row.usd + usd > cap * share + budget.ROUNDING_USD:
            raise OverBudget("today's evidence.exa.budget_share is spent")
        # The router would wait for room, and the last of it belongs to the models.
        if budget.spent(session, day) + usd > cap:
            raise OverBudget("today's budget.usd_per_day is spent")
        row.usd += usd
        session.add(row)
