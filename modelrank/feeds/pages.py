"""The text of a web page whose address a model chose."""

from collections.abc import Callable, Iterable
from urllib.parse import urlsplit

import httpx

from modelrank.config.files import MB
from modelrank.feeds import guard, news
from modelrank.feeds.http import Client, SourceError

MAX_BYTES = 2 * MB
MAX_TEXT_CHARS = 6000
_START_BYTES = 2048


class _Checked(guard.PublicOnly):
    """`check` sees every address, those of redirects too, and raises to refuse one."""

    def __init__(self, allowed: Iterable[str], offline: bool, check: Callable[[str], None]) -> None:
        super().__init__(allowed, offline=offline)
        self._check = check
        self.last_url = ""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        self.last_url = str(request.url)
        self._check(self.last_url)
        return super().handle_request(request)


def read_page(
    url: str, allowed: Iterable[str], offline: bool, seconds: float, check: Callable[[str], None]
) -> news.Article:
    """Under the address that it ended at. Raises SourceError."""
    transport = _Checked(allowed, offline, check)
    with Client(timeout_seconds=seconds, max_bytes=MAX_BYTES, transport=transport) as client:
        content = client.content(url)
    start = content[:_START_BYTES]
    if b"\0" in start or start.startswith(b"%PDF"):
        raise SourceError(f"{url} is not a page of text")
    title, text = _title_and_text(content)
    text = " ".join(text.replace("\0", " ").split())[:MAX_TEXT_CHARS]
    if not text:
        raise SourceError(f"{url} has no text that can be read")
    host = urlsplit(transport.last_url).hostname or ""
    return news.Article(title[: news.MAX_TITLE_CHARS] or host, transport.last_url, host, None, text)


def _title_and_text(content: bytes) -> tuple[str, str]:
    import trafilatura
    from trafilatura.utils import decode_file

    if b"<" not in content[:_START_BYTES].lstrip(b"\xef\xbb\xbf \t\r\n")[:1]:
        return "", content.decode(errors="replace")  # plain text, CSV or JSON
    markup = decode_file(content)
    text = trafilatura.extract(markup, include_comments=False) or ""
    first_half = text[: len(text) // 2]
    if text == f"{first_half}\n{first_half}":
        text = first_half  # trafilatura gives a short article twice
    return trafilatura.extract_metadata(markup, extensive=False).title or "", text
