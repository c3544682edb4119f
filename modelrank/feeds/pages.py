"""Fetches the text of a web page whose address a model chose."""

from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlsplit

import httpx

from modelrank.config.files import MB
from modelrank.feeds import guard, news
from modelrank.feeds.http import Client, SourceError

MAX_BYTES = 2 * MB
MAX_TEXT_CHARS = 6000
_PLAIN_TYPES = ("text/plain", "text/csv", "text/markdown", "application/json")


class _Checked(guard.PublicOnly):
    """A public-only transport that also passes each address, even a redirect's, to `check`.

    `check` raises an error to refuse an address.
    """

    def __init__(self, allowed: Iterable[str], offline: bool, check: Callable[[str], None]) -> None:
        super().__init__(allowed, offline=offline)
        self._check = check
        self.last_url = ""
        self.last_type = ""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        self.last_url = str(request.url)
        self._check(self.last_url)
        response = super().handle_request(request)
        self.last_type = response.headers.get("content-type", "").lower()
        return response


def read_page(
    url: str, allowed: Iterable[str], offline: bool, seconds: float, check: Callable[[str], None]
) -> news.Article:
    """Fetches a page's text as an article with its final address, or raises `SourceError`."""
    from trafilatura import bare_extraction

    transport = _Checked(allowed, offline, check)
    with Client(
        timeout_seconds=seconds, max_bytes=MAX_BYTES, transport=transport, follow_redirects=True
    ) as client:
        content = client.content(url)
    page: Any = bare_extraction(content, with_metadata=True, include_comments=False)
    if page:
        # trafilatura returns the text of a short article twice, so repeated lines are dropped.
        title, text = page.title or "", " ".join(dict.fromkeys(page.text.split("\n")))
    elif transport.last_type.startswith(_PLAIN_TYPES):
        title, text = "", content.decode("utf-8-sig", errors="replace")
    else:
        raise SourceError(f"{url} is not a page of text")
    text = " ".join(text.replace("\0", " ").split())[:MAX_TEXT_CHARS]
    if not text:
        raise SourceError(f"{url} has no text that can be read")
    host = urlsplit(transport.last_url).hostname or ""
    return news.Article(title[: news.MAX_TITLE_CHARS] or host, transport.last_url, host, None, text)
