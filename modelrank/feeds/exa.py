"""Runs Exa's paid news search, which gives the start of each article's text."""

from datetime import datetime
from typing import Any

from modelrank.config.clock import iso
from modelrank.feeds import news
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.news import Article, NewsPage

URL = "https://api.exa.ai"


def search(client: Client, query: str, since: datetime | None) -> tuple[NewsPage, float | None]:
    """Returns a search's articles, and its cost in dollars if Exa states it.

    The client must send the `x-api-key` header. Without `since`, the whole web is searched and not
    only the news.
    """
    asked = {
        "query": query,
        "type": "auto",
        "numResults": 10,
        "contents": {"text": {"maxCharacters": news.MAX_TEXT_CHARS}},
    }
    if since:
        asked |= {"category": "news", "startPublishedDate": iso(since)}
    reply = client.json("/search", body=asked)
    if not isinstance(reply, dict) or not isinstance(reply.get("results"), list):
        raise SourceError('Exa: the reply has no list of "results"')
    return news.read_items(reply["results"], _result), _cost(reply.get("costDollars"))


def _result(item: dict[str, Any]) -> Article:
    published = news.date_or_none(item.get("publishedDate"))
    return news.article(item.get("title"), item.get("url"), None, published, item.get("text"))


def _cost(dollars: object) -> float | None:
    total: Any = dollars.get("total") if isinstance(dollars, dict) else None
    return float(total) if type(total) in (int, float) and 0 <= total < 1e6 else None
