"""Reads articles from RSS and Atom feeds, and from three news searches.

Google News and GDELT are free, and give only headlines. Exa is paid, and also gives the start of
each article's text.
"""

import calendar
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import parse_qs, urlsplit

from modelrank.config.clock import EPOCH, iso
from modelrank.config.secrets import excerpt
from modelrank.feeds import parsing
from modelrank.feeds.html import plain_text
from modelrank.feeds.http import Client, SourceError

GOOGLE_NEWS_URL = "https://news.google.com"
GDELT_URL = "https://api.gdeltproject.org"
EXA_URL = "https://api.exa.ai"
MAX_ITEMS = 100
MAX_TITLE_CHARS = 300
MAX_TEXT_CHARS = 1500
MAX_URL_CHARS = 2000
_RSS_DATE = re.compile(r"(\w+,? )?\d\d? [A-Z]\w+ \d{2,4} [\d:]+ (?![AP]M)[A-Z]+")


@dataclass(frozen=True, slots=True)
class Article:
    """A news article. Its text is plain but untrusted, and `url` is always an HTTP(S) address."""

    title: str
    url: str
    source: str
    published: datetime | None
    text: str = ""


@dataclass(frozen=True)
class NewsPage:
    """What one reply held, and how many of its items were left out for each reason."""

    articles: list[Article] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


class _Unusable(Exception):
    """One item cannot be read. The message is the reason to count it under."""


def read_feed(content: bytes, origin: str) -> NewsPage:
    import feedparser

    try:
        # A stream is passed, since feedparser may take bare bytes for the name of a local file.
        stream = io.BytesIO(content)
        feed = feedparser.parse(stream, sanitize_html=False, resolve_relative_uris=False)
    except Exception as error:  # feedparser lets various faults of malformed input through
        raise SourceError(f"{origin}: the feed cannot be read: {excerpt(error, 100)}") from None
    if not feed.get("version"):
        raise SourceError(f"{origin}: not an RSS or Atom feed: {excerpt(content)}")
    return _read_items(feed.entries, _entry)


def google_news(client: Client, query: str, days: int) -> NewsPage:
    """Searches Google News, and returns only headlines, since its summaries just repeat them."""
    asked = {"q": f"{query} when:{days}d", "hl": "en-US", "gl": "US", "ceid": "US:en"}
    page = read_feed(client.content("/rss/search", asked), "Google News")
    bare = [
        replace(a, title=a.title.removesuffix(f" - {a.source}"), text="") for a in page.articles
    ]
    return NewsPage(bare, page.skipped)


def gdelt(client: Client, query: str, days: int) -> NewsPage:
    """Searches GDELT, and returns headlines without text, dated by when GDELT first saw them."""
    if not (terms := _gdelt_terms(query)):
        return NewsPage()
    asked = {"query": f"{terms} sourcelang:english", "timespan": f"{days}d", "sort": "hybridrel"}
    form = {"mode": "artlist", "format": "json", "maxrecords": 25}
    reply = _gdelt_json(client.content("/api/v2/doc/doc", asked | form))
    items = [] if reply == {} else reply.get("articles") if isinstance(reply, dict) else None
    if not isinstance(items, list):
        raise SourceError('GDELT: the reply has no list of "articles"')
    return _read_items(
        items,
        lambda x: _article(x.get("title"), x.get("url"), None, _date_or_none(x.get("seendate"))),
    )


def exa(client: Client, query: str, since: datetime | None) -> tuple[NewsPage, float | None]:
    """Searches Exa, and returns the articles, and the search's cost in dollars if Exa states it.

    The client must send the `x-api-key` header. Without `since`, the whole web is searched and not
    only the news.
    """
    asked = {
        "query": query,
        "type": "auto",
        "numResults": 10,
        "contents": {"text": {"maxCharacters": MAX_TEXT_CHARS}},
    }
    if since:
        asked |= {"category": "news", "startPublishedDate": iso(since)}
    reply = client.json("/search", body=asked)
    if not isinstance(reply, dict) or not isinstance(reply.get("results"), list):
        raise SourceError('Exa: the reply has no list of "results"')
    return _read_items(reply["results"], _exa_result), _exa_cost(reply.get("costDollars"))


def _read_items(items: Sequence[Any], read: Callable[[Any], Article]) -> NewsPage:
    page = NewsPage()
    for item in items[:MAX_ITEMS]:
        try:
            if not isinstance(item, dict):
                raise _Unusable("not an object")
            page.articles.append(read(item))
        except _Unusable as reason:
            page.skipped[str(reason)] += 1
    if len(items) > MAX_ITEMS:
        page.skipped[f"beyond the first {MAX_ITEMS}"] = len(items) - MAX_ITEMS
    return page


def _article(
    title: object, url: object, source: object, published: datetime | None, text: object = ""
) -> Article:
    """Builds an article from an item's raw fields, which may be of any type.

    Call it only within `_read_items`, which catches the error for a missing title or address.
    """
    if not (heading := _tidy(title, MAX_TITLE_CHARS)):
        raise _Unusable("no title")
    link = _link(url)
    name = _tidy(source, 80) or (urlsplit(link).hostname or "").removeprefix("www.")
    return Article(heading, link, name, published, _tidy(text, MAX_TEXT_CHARS))


def _date_or_none(text: object) -> datetime | None:
    with suppress(ValueError):
        return parsing.time(text[:80]) if isinstance(text, str) else None
    return None


def _exa_result(item: dict[str, Any]) -> Article:
    published = _date_or_none(item.get("publishedDate"))
    return _article(item.get("title"), item.get("url"), None, published, item.get("text"))


def _exa_cost(dollars: object) -> float | None:
    total: Any = dollars.get("total") if isinstance(dollars, dict) else None
    return float(total) if type(total) in (int, float) and 0 <= total < 1e6 else None


def _gdelt_json(content: bytes) -> Any:
    """Parses GDELT's JSON, which leaves backslashes and control characters unescaped.

    GDELT sends its errors as plain text, and those raise `SourceError`.
    """
    text = content.decode("utf-8-sig", errors="replace")
    escaped = re.sub(r'(\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|\\', lambda x: x[1] or r"\\", text)
    try:
        return json.loads(escaped, strict=False)
    except (ValueError, RecursionError):
        raise SourceError(f"GDELT: not JSON: {excerpt(text, 100)}", reason="not JSON") from None


def _gdelt_terms(query: str) -> str:
    """Rewrites a query into the syntax that GDELT accepts.

    GDELT refuses short words and stray signs, and takes OR only in brackets, between phrases.
    """
    if " OR " not in query:
        return " ".join(re.findall(r"[^\W_]{3,}", query))
    phrases = [" ".join(re.findall(r"[^\W_]+", part)) for part in query.split(" OR ")]
    terms = [f'"{phrase}"' if " " in phrase else phrase for phrase in phrases if len(phrase) > 2]
    return f"({' OR '.join(terms)})" if len(terms) > 1 else "".join(terms)


def _entry(entry: Any) -> Article:
    title = entry.get("title", "")
    if "html" in entry.get("title_detail", {}).get("type", ""):
        title = plain_text(title)
    link = entry.get("feedburner_origlink") or entry.get("link")
    source = entry.get("source", {}).get("title")
    return _article(title, link, source, _published(entry), plain_text(entry.get("summary", "")))


def _published(entry: Any) -> datetime | None:
    name = "published" if "published" in entry else "updated"
    written, parsed = entry.get(name, ""), entry.get(f"{name}_parsed")
    if found := _date_or_none(written):
        return found
    # feedparser takes "2016/6/29" for 1 June, and "2:02 PM" for the morning. So it is trusted only
    # with the form that RSS prescribes, where it is needed for zones such as "EST" in July.
    if parsed and _RSS_DATE.fullmatch(written):
        with suppress(ValueError, OverflowError):
            return EPOCH + timedelta(seconds=calendar.timegm(parsed))
    return None


def _link(url: object) -> str:
    link = url.strip() if isinstance(url, str) else ""
    with suppress(ValueError):
        parts = urlsplit(link)
        if (parts.hostname, parts.path) == ("www.google.com", "/url"):
            link = parse_qs(parts.query).get("url", [link])[0]  # Google Alerts wraps links so.
            parts = urlsplit(link)
        plain = link.isprintable() and len(link) <= MAX_URL_CHARS
        if plain and parts.scheme in ("http", "https") and parts.hostname:
            return link
    raise _Unusable("no web address")


def _tidy(text: object, limit: int) -> str:
    """Returns the text as one line of at most `limit` characters, all of them printable."""
    if not isinstance(text, str):
        return ""
    line = " ".join(text.split())[:limit]
    return line if line.isprintable() else "".join(filter(str.isprintable, line))
