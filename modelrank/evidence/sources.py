"""Builds the requests for a strategy's feeds and for search queries, as the settings allow.

Exa is the only source that costs money. Its fee is recorded here, both for a strategy's search and
for one that a researching model makes.
"""

import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from urllib.parse import urlsplit

from modelrank.config.files import MB
from modelrank.config.secrets import secret
from modelrank.config.settings import Settings
from modelrank.evidence import cache
from modelrank.evidence.fetching import LATE_SECONDS, Download
from modelrank.feeds import guard, news, waiting
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.news import NewsPage
from modelrank.ledger.tables import Call
from modelrank.router.budget import SEARCH
from modelrank.router.failures import may_be_served
from modelrank.router.request import Expense
from modelrank.router.router import Router
from modelrank.strategies.loader import BUNDLED
from modelrank.strategies.mandate import Mandate

MAX_REPLY_BYTES = 4 * MB
MAX_QUERY_CHARS = 300
Engine = Callable[[Client, str, int], NewsPage]


def feed_topic(url: str) -> str:
    return cache.digest("feed", url)


def query_topic(query: str) -> str:
    return cache.digest("query", query.casefold().split())


def feed_name(url: str) -> str:
    """Returns a feed's name for `status`, without the login and query, which may be secret."""
    parts = urlsplit(url)
    mark = f" #{feed_topic(url)[:6]}" if parts.query else ""
    return f"feed {parts.netloc.rpartition('@')[2]}{parts.path}"[:200] + mark


def mandate_topics(mandate: Mandate) -> list[str]:
    return [*map(feed_topic, mandate.front.feeds), query_topic(mandate.front.search or "")]


def mandate_downloads(router: Router, mandate: Mandate, days: int) -> list[Download]:
    """Returns the requests for the feeds and the search that a strategy's file names, all free."""
    searched = query_downloads(router, mandate.front.search or "", days, paid=False)
    return feed_downloads(router.settings, mandate) + searched


def feed_downloads(settings: Settings, mandate: Mandate) -> list[Download]:
    """Returns a request for each news feed that a strategy's file names.

    When offline, a strategy that comes with ModelRank gets none. A user's own feeds are still
    requested, so that `feeds.guard` either allows them or says why not.
    """
    if settings.offline and mandate.path.is_relative_to(BUNDLED):
        return []
    return [
        Download(
            feed_name(url),
            feed_topic(url),
            settings.evidence.feed_cache_minutes,
            partial(_read_feed, settings, url),
            partial(cache.store, feed_topic(url)),
        )
        for url in mandate.front.feeds
    ]


def query_downloads(router: Router, query: str, days: int, *, paid: bool) -> list[Download]:
    if not query.strip():
        return []
    settings = router.settings
    rules = settings.evidence
    asked = query[:MAX_QUERY_CHARS]
    topic = query_topic(query)
    store = partial(cache.store, topic)
    downloads = []

    def add(name: str, rate: tuple[str, float], fetch: Callable[[], NewsPage]) -> None:
        key = cache.digest(name, topic, days)
        is_slow = name == "gdelt"  # its good replies take 10 to 20 s
        downloads.append(
            Download(name, key, rules.search_cache_minutes, fetch, store, rate, is_slow)
        )

    for name, source, default, engine in (
        ("google_news", rules.google_news, news.GOOGLE_NEWS_URL, news.google_news),
        ("gdelt", rules.gdelt, news.GDELT_URL, news.gdelt),
    ):
        if url := source.address(default, offline=settings.offline):
            add(name, (url, source.per_second), partial(_search, engine, url, asked, days))
    if paid and (access := exa_access(settings)):
        add("exa", (access[0], rules.exa.per_second), partial(_buy, router, *access, asked, days))
    return downloads


def _read_feed(settings: Settings, url: str) -> NewsPage:
    # A person wrote this address, so a proxy may look up a name that this machine cannot.
    guarded = guard.PublicOnly(
        settings.evidence.allowed_urls, offline=settings.offline, unknown_names=True
    )
    with Client(
        timeout_seconds=LATE_SECONDS,
        max_bytes=MAX_REPLY_BYTES,
        transport=guarded,
        follow_redirects=True,
    ) as client:
        page = news.read_feed(client.content(url), url)
    if not page.articles and not page.skipped:
        page.skipped["empty page"] += 1
    return page


def _search(engine: Engine, url: str, query: str, days: int) -> NewsPage:
    with Client(url, timeout_seconds=LATE_SECONDS, max_bytes=MAX_REPLY_BYTES) as client:
        return engine(client, query, days)


def exa_access(settings: Settings) -> tuple[str, str] | None:
    """Returns Exa's address and key, or None if it is off or has no key."""
    rules = settings.evidence.exa
    url = rules.address(news.EXA_URL, offline=settings.offline)
    key = secret(rules.api_key_env)
    return (url, key) if url and key else None


def ask_exa_in_turn(router: Router, call: Call, query: str) -> NewsPage | SourceError:
    """Runs a researcher's Exa search once the rate limit allows, and records its fee on `call`."""
    rules = router.settings.evidence
    access = exa_access(router.settings)
    if access is None:
        return SourceError("Exa is off", reason="no key")
    if rules.exa.url is None:
        time.sleep(waiting.book_turn(news.EXA_URL, rules.exa.per_second) or 0)
    return _ask_exa(router, call, *access, query, None, rules.timeout_seconds)


def _buy(router: Router, url: str, key: str, query: str, days: int) -> NewsPage:
    """Buys an Exa search, billed to no entrant and within Exa's share of the day's budget.

    Raises `SourceError` or `OverBudget`.
    """
    found: list[NewsPage | SourceError] = []

    def send(call: Call) -> None:
        found.append(_ask_exa(router, call, url, key, query, days, LATE_SECONDS))

    name = f"exa/{cache.digest(query, router.clock.now())}"
    price = router.settings.evidence.exa.usd_per_search
    router.pay(Expense(name, "house", usd=price, share=SEARCH), send)
    result = found[0] if found else SourceError("the same search was bought a moment ago")
    if isinstance(result, SourceError):
        raise result
    return result


def _ask_exa(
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
            page, stated = news.exa(client, query, since)
    except SourceError as fault:
        call.error = f"Exa: {fault.reason}"
        if may_be_served(fault.status, fault.sent):
            call.status, call.cost_usd, call.cost_source = "ok", None, None
        return fault
    call.status = "ok"
    call.cost_usd = call.charged_usd = rules.exa.usd_per_search if stated is None else stated
    call.cost_source = "settings" if stated is None else "provider"
    return page
