"""Serves the lookups that a researching model can make: news, a web page and a data series.

In a replay, or when it catches up on past questions, the model gets only what had been cached by
the time of the question. A failed lookup raises `SourceError`. No failure is recorded against a
source, since the model may have made up the address or the series.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from sqlmodel import col, or_, select

from modelrank.config.clock import VirtualClock
from modelrank.config.settings import Settings
from modelrank.evidence import cache, ranking, series, sources
from modelrank.evidence.cache import Item, reading
from modelrank.evidence.search import search
from modelrank.evidence.wording import terms
from modelrank.feeds import guard, pages
from modelrank.feeds.http import SourceError
from modelrank.ledger.tables.evidence import CachedArticle
from modelrank.router.router import Router

EXCHANGES = ("polymarket.com", "kalshi.com", "manifold.markets", "metaculus.com", "predictit.org")


class _BriefClock(VirtualClock):
    """A clock fixed at the time of a past question. Its type tells `is_past` to fetch nothing."""


def as_of(router: Router, time: datetime | None) -> Router:
    """Returns a router whose lookups see nothing after `time`, or `router` if `time` is None."""
    return replace(router, clock=_BriefClock(time)) if time else router


def is_past(router: Router) -> bool:
    """Returns whether lookups are for a past time, so that they may only read the cache."""
    return isinstance(router.clock, _BriefClock) or cache.is_replay(router)


def is_exchange(url: str, settings: Settings) -> bool:
    """Returns whether the address is on a site that shows prediction markets' prices."""
    mirrors = settings.mirrors
    own = (mirrors.polymarket.url, mirrors.kalshi.url, mirrors.manifold.url)
    host = (urlsplit(url).hostname or "").rstrip(".")
    known = any(f".{host}".endswith(f".{site}") for site in EXCHANGES)
    return known or guard.is_listed(url, filter(None, own))


def news(router: Router, query: str) -> list[Item]:
    """Returns articles for a query from the free searches, the most relevant first."""
    if is_past(router):
        found = _archived(router, query)
    elif sources.query_downloads(router, query, 1, paid=False):
        found = search(router, query, paid=False)
    else:
        raise SourceError("no search is turned on")
    return ranking.rank(found, [query], router.clock.now())


def _archived(router: Router, query: str) -> list[Item]:
    """Returns cached articles whose title holds any of the query's words.

    This serves a search as of a past time. Words are matched because exactly this query will seldom
    have been cached then.
    """
    words = [col(CachedArticle.title).icontains(word, autoescape=True) for word in terms(query)]
    if not words:
        return []
    days = router.settings.evidence.max_age_days
    with reading(router) as session:
        return cache.articles_where(session, or_(*words), router.clock.now(), days)


def page(router: Router, url: str, check: Callable[[str], None]) -> Item:
    """Returns the text of a web page, from the cache or the web. Every version is cached.

    `check` is called with the page's address and any redirect's, and raises to refuse one.
    """
    if not re.fullmatch(r"https?://\S+", url, re.I):
        raise SourceError("that is not a web address")
    check(url)
    now = router.clock.now()
    topic = cache.digest("page", url)
    versions = select(CachedArticle).where(CachedArticle.topic == topic)
    if is_past(router):
        seen = col(CachedArticle.first_seen_at)
        with reading(router) as session:
            row = session.exec(versions.where(seen <= now).order_by(seen.desc())).first()
        if row is None:
            raise SourceError("the archive did not have this page by then")
    else:
        seen = col(CachedArticle.last_seen_at)
        fresh = seen > now - timedelta(minutes=router.settings.evidence.feed_cache_minutes)
        with router.ledger.read() as session:
            row = session.exec(versions.where(fresh).order_by(seen.desc())).first()
        row = row or _fetched(router, topic, url, check)
    check(row.url)
    return cache.item_of(row)


def _fetched(router: Router, topic: str, url: str, check: Callable[[str], None]) -> CachedArticle:
    rules = router.settings.evidence
    read = pages.read_page(
        url, rules.allowed_urls, router.settings.offline, rules.timeout_seconds, check
    )
    version = cache.digest(read.url, read.text)
    now = router.clock.now()
    with cache.writing(router) as session:
        row = session.get(CachedArticle, (topic, version))
        row = row or cache.row_of(read, topic, version, now)
        row.last_seen_at = now
        session.add(row)
    return row


def data_series(router: Router, name: str) -> Item:
    if not re.fullmatch(r"[A-Za-z0-9_]{1,40}", name):
        raise SourceError("that is not the id of a FRED series, such as UNRATE")
    name = name.upper()
    if not is_past(router):
        for download in series.series_downloads(router.settings, [name], router.clock.now()):
            history = download.fetch()
            with cache.writing(router) as session:
                download.store(session, history, router.clock.now())
    with reading(router) as session:
        found = series.series_at(session, [name], router.clock.now())
    if not found:
        raise SourceError(f"no values of {name} are at hand")
    return found[0].item()
