"""Storing articles, and reading them back as they stood at a given time."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from sqlmodel import Session, col, delete, select, update

from modelrank.config.clock import iso
from modelrank.feeds.news import Page
from modelrank.ledger import backoffs
from modelrank.ledger.tables.evidence import CachedArticle, CachedSeries

MAX_READ = 2000
# Further apart than this, one headline or one address is a recurring item, not a copy.
SAME_STORY = timedelta(days=2)
DATE_UNKNOWN = "date unknown"
_TRACKING = re.compile(r"utm_.*|fbclid|gclid|ocid|cmpid|ref|oc")


@dataclass(frozen=True, slots=True)
class Item:
    """One piece of evidence: untrusted text.

    If it is not `dated`, `published` is when it was first seen, and serves only to put it in order.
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
        """When it was published, if that is known."""
        return self.published if self.dated else None

    def shown(self) -> dict[str, str]:
        """As a wakeup stores it."""
        named = {"title": self.title, "source": self.source, "url": self.url}
        return named | {
            "published": iso(self.date) if self.date else DATE_UNKNOWN,
            "text": self.text,
        }


def item_of(row: CachedArticle) -> Item:
    """A row that came with no date, or with one in the future, holds the time it was first seen."""
    dated = row.published_at < row.first_seen_at
    return Item(
        row.title, row.source, row.url, row.published_at, row.text, row.first_seen_at, dated
    )


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def store(topic: str, session: Session, page: Page, now: datetime) -> Counter[str]:
    """Add the articles that are new under this topic. Returns what the page had skipped."""
    found = {digest(_address(a.url), _headline(a.title), bool(a.text)): a for a in page.articles}
    these = col(CachedArticle.topic) == topic, col(CachedArticle.id).in_(found)
    known = set(session.exec(select(CachedArticle.id).where(*these)))
    session.exec(update(CachedArticle).where(*these).values(last_seen_at=now))
    session.add_all(
        CachedArticle(
            topic=topic,
            id=key,
            title=new.title,
            url=new.url,
            source=new.source,
            text=new.text,
            published_at=min(new.published or now, now),
            first_seen_at=now,
            last_seen_at=now,
        )
        for key, new in found.items()
        if key not in known
    )
    return page.skipped


def articles(session: Session, topics: Collection[str], now: datetime, days: int) -> list[Item]:
    """The distinct stories of the last `days` that had been seen by `now`, newest first."""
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
    """One item for each story: its fullest copy, first seen when any of its copies was."""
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
    """By when a row was last served, so that an undated item still in its feed stays old."""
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
