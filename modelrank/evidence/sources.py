"""Builds the requests for a strategy's feeds and for search queries, as the settings allow."""

from collections.abc import Callable
from functools import partial
from urllib.parse import urlsplit

from modelrank.config.files import MB
from modelrank.config.secrets import secret
from modelrank.config.settings import Settings
from modelrank.evidence import cache
from modelrank.evidence.fetching import LATE_SECONDS, Download
from modelrank.evidence.paid import search_exa
from modelrank.feeds import exa, guard, news
from modelrank.feeds.http import Client
from modelrank.router.router import Router
from modelrank.strategies.loader import BUNDLED
from modelrank.strategies.mandate import Mandate

MAX_REPLY_BYTES = 4 * MB
MAX_QUERY_CHARS = 300
Engine = Callable[[Client, str, int], news.NewsPage]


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
    """Returns the requests for a mandate's feeds and its own search, which are all free."""
    searched = query_downloads(router, mandate.front.search or "", days, paid=False)
    return feed_downloads(router.settings, mandate) + searched


def feed_downloads(settings: Settings, mandate: Mandate) -> list[Download]:
    """Returns a request for each of the mandate's feeds.

    When offline, a bundled mandate gets none. A user's own feeds are still requested, so that
    `feeds.guard` either allows them or says why not.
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
    downloads = []

    def download(
        name: str, rate: tuple[str, float], fetch: Callable[[], news.NewsPage]
    ) -> Download:
        key = cache.digest(name, topic, days)
        store = partial(cache.store, topic)
        # A good reply from GDELT takes 10 to 20 s.
        slow = name == "gdelt"
        return Download(name, key, rules.search_cache_minutes, fetch, store, rate, background=slow)

    for name, source, default, engine in (
        ("google_news", rules.google_news, news.GOOGLE_NEWS_URL, news.google_news),
        ("gdelt", rules.gdelt, news.GDELT_URL, news.gdelt),
    ):
        if url := source.address(default, offline=settings.offline):
            fetch = partial(_search, engine, url, asked, days)
            downloads.append(download(name, (url, source.per_second), fetch))
    url = rules.exa.address(exa.URL, offline=settings.offline)
    if paid and url and (key := secret(rules.exa.api_key_env)):
        fetch = partial(search_exa, router, url, key, asked, days)
        downloads.append(download("exa", (url, rules.exa.per_second), fetch))
    return downloads


def _read_feed(settings: Settings, url: str) -> news.NewsPage:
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


def _search(engine: Engine, url: str, query: str, days: int) -> news.NewsPage:
    with Client(url, timeout_seconds=LATE_SECONDS, max_bytes=MAX_REPLY_BYTES) as client:
        return engine(client, query, days)
