"""Stores articles, and reads them back as they stood at a given time."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from sqlmodel import Session, col, delete, select, update

from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError
from modelrank.feeds.news import Article, NewsPage
from modelrank.ledger import backoffs, meta
from modelrank.ledger.database import Ledger, lock
from modelrank.ledger.tables.evidence import CachedArticle, CachedSeries
from modelrank.router.router import Router

MAX_READ = 2000
# Articles with the same headline or address are copies of one story only if they were published
# within this time. Otherwise they are a recurring item.
SAME_STORY = timedelta(days=2)
DATE_UNKNOWN = "date unknown"
_TRACKING = re.compile(r"utm_.*|fbclid|gclid|ocid|cmpid|ref|oc")


@dataclass(frozen=True, slots=True)
class Item:
    """One piece of evidence, whose text is untrusted.

    If `dated` is false, `published` is when the item was first seen, and serves only for sorting.
    """

    title: str
    source: str
    url: str
    published: datetime
    text: str
    first_seen: datetime
    dated: bool = True

    @property
    def date(self) -> datetime | None:
        """Returns when the item was published, or None if that is unknown."""
        return self.published if self.dated else None

    def shown(self) -> dict[str, str]:
        """Returns the item's fields as text, in the form in which a prompt's evidence is stored."""
        named = {"title": self.title, "source": self.source, "url": self.url}
        return named | {
            "published": iso(self.date) if self.date else DATE_UNKNOWN,
            "text": self.text,
        }


def item_of(row: CachedArticle) -> Item:
    """Returns a cached article as an item of evidence.

    An article that had no date, or a future one, was stored with the time at which it was first
    seen. Such an item is marked as not dated.
    """
    dated = row.published_at < row.first_seen_at
    return Item(
        row.title, row.source, row.url, row.published_at, row.text, row.first_seen_at, dated
    )


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def store(topic: str, session: Session, page: NewsPage, now: datetime) -> Counter[str]:
    """Caches the page's new articles under `topic`, and returns its skipped items by reason."""
    found = {digest(_address(a.url), _headline(a.title), bool(a.text)): a for a in page.articles}
    these = col(CachedArticle.topic) == topic, col(CachedArticle.id).in_(found)
    known = set(session.exec(select(CachedArticle.id).where(*these)))
    session.exec(update(CachedArticle).where(*these).values(last_seen_at=now))
    session.add_all(row_of(new, topic, key, now) for key, new in found.items() if key not in known)
    return page.skipped


def row_of(article: Article, topic: str, key: str, now: datetime) -> CachedArticle:
    """Returns the row that caches an article which is first seen `now`."""
    return CachedArticle(
        topic=topic,
        id=key,
        title=article.title,
        url=article.url,
        source=article.source,
        text=article.text,
        published_at=min(article.published or now, now),
        first_seen_at=now,
        last_seen_at=now,
    )


def articles(session: Session, topics: Collection[str], now: datetime, days: int) -> list[Item]:
    """Returns the topics' distinct stories of the last `days`, as seen by `now`, newest first."""
    return articles_where(session, col(CachedArticle.topic).in_(topics), now, days)


def articles_where(session: Session, wanted: Any, now: datetime, days: int) -> list[Item]:
    row = CachedArticle
    query = (
        select(row)
        .where(wanted, row.first_seen_at <= now)
        .where(row.published_at >= now - timedelta(days=days))
        .order_by(col(row.published_at).desc(), col(row.id), col(row.topic))
    )
    return distinct(map(item_of, session.exec(query.limit(MAX_READ))))


def distinct(items: Iterable[Item]) -> list[Item]:
    """Merges items that share an address or a headline, and returns them newest first.

    A merged story keeps the longest text, and the earliest time at which any copy was seen.
    """
    stories: dict[int, Item] = {}
    marks: dict[int, set[str]] = {}
    marked: dict[str, set[int]] = defaultdict(set)
    for place, item in enumerate(items):
        stories[place], marks[place] = item, {_address(item.url), _headline(item.title)}
        for other in sorted({i for mark in marks[place] for i in marked[mark] if i in stories}):
            if abs(stories[other].published - item.published) <= SAME_STORY:
                stories[place] = _merged(stories.pop(other), stories[place])
                marks[place] |= marks.pop(other)
        for mark in marks[place]:
            marked[mark].add(place)
    return sorted(stories.values(), key=lambda story: story.published, reverse=True)


def _merged(one: Item, other: Item) -> Item:
    fullest = max(one, other, key=lambda copy: len(copy.text))
    dating = next((copy for copy in (fullest, one, other) if copy.dated), fullest)
    first_seen = min(one.first_seen, other.first_seen)
    return replace(fullest, published=dating.published, dated=dating.dated, first_seen=first_seen)


def prune(session: Session, now: datetime, keep_days: int) -> None:
    """Deletes cached items that no source has returned for `keep_days`, and expired retry waits.

    An item that is still in its feed is kept. If it were deleted, it would come back as new.
    """
    before = now - timedelta(days=keep_days)
    session.exec(delete(CachedArticle).where(col(CachedArticle.last_seen_at) < before))
    session.exec(delete(CachedSeries).where(col(CachedSeries.last_seen_at) < before))
    backoffs.prune(session, now)


def _address(url: str) -> str:
    parts = urlsplit(url)
    query = sorted(pair for pair in parse_qsl(parts.query) if not _TRACKING.fullmatch(pair[0]))
    return f"{(parts.hostname or '').removeprefix('www.')}{parts.path.rstrip('/')}?{query}"


def _headline(title: str) -> str:
    return " ".join(re.findall(r"\w+", title.casefold()))


def is_replay(router: Router) -> bool:
    """Returns whether this run is a replay of past markets, in which nothing is fetched."""
    with router.ledger.read() as session:
        return meta.get(session, "kind") == "replay"


def reading(router: Router) -> AbstractContextManager[Session]:
    """Opens a read session on the database that holds the cached evidence.

    A replay of past markets reads the one that the setting `evidence.archive` names, if it is set.
    """
    archive = router.settings.evidence.archive
    ledger = _opened(archive) if archive is not None and is_replay(router) else router.ledger
    return ledger.read()


@contextmanager
def writing(router: Router) -> Iterator[Session]:
    """Opens a write session that holds the cache's lock."""
    with router.ledger.write() as session:
        lock(session, "evidence")
        yield session


@cache
def _opened(archive: str) -> Ledger:
    if "://" in archive:
        return Ledger(archive, create=False)
    path = Path(archive).expanduser().absolute()
    if not path.is_file():
        raise ModelRankError(f"evidence.archive must name a ledger's file, and {path} is not one.")
    return Ledger(f"sqlite:///{path}")
