"""The one HTTP client for outside services: bounded in time and size, and polite."""

import json
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, Self

import httpx

from modelrank.config.errors import TryLater
from modelrank.config.files import MB
from modelrank.config.secrets import redact
from modelrank.feeds import bodies, waiting

USER_AGENT = "ModelRank/0.1 (forecasting benchmark)"
MAX_ERROR_BYTES = 20_000


class SourceError(TryLater):
    """A source gave no usable reply.

    `retry_after` is how many seconds it asked to be left alone. `reason` names the kind of
    failure in a few fixed words, so that failures can be counted. `said` is the body of an
    error, if that is short.
    """

    def __init__(
        self,
        message: str,
        status: int | None = None,
        retry_after: float | None = None,
        *,
        reason: str = "unusable reply",
        said: str = "",
    ) -> None:
        super().__init__(redact(message))
        self.status, self.retry_after = status, retry_after
        self.reason = f"HTTP {status}" if status else reason
        self.said = redact(said)


@cache
def certificates() -> ssl.SSLContext:
    """Read once, since that costs more CPU than most requests do."""
    return httpx.create_ssl_context()


class Client:
    """Requests to one service, at most `per_second` of them. Every failure is a SourceError."""

    def __init__(
        self,
        base_url: str = "",
        *,
        headers: Mapping[str, str] | None = None,
        per_second: float | None = None,
        timeout_seconds: float = 30,
        max_bytes: int = 32 * MB,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._base_url, self._timeout, self._max_bytes = base_url, timeout_seconds, max_bytes
        self._per_second = per_second
        self._http = httpx.Client(
            headers={
                "User-Agent": USER_AGENT,
                "Accept-Encoding": bodies.ENCODING,
                **(headers or {}),
            },
            timeout=timeout_seconds,
            follow_redirects=transport is not None,
            transport=transport,
            verify=certificates(),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def content(self, path: str = "", params: Any = None, *, body: object = None) -> bytes:
        """GET, or POST `body` as JSON. Redirects are followed only through a given transport."""
        if self._per_second:
            time.sleep(waiting.book_turn(self._base_url, self._per_second) or 0)
        url, method = self._base_url + path, "GET" if body is None else "POST"
        try:
            with self._http.stream(method, url, params=params, json=body) as response:
                return self._read(url, response)
        except bodies.Oversized:
            message = f"{url}: the reply is over {self._max_bytes / MB:g} MB"
            raise SourceError(message, reason="oversized reply") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason = "timed out" if isinstance(error, httpx.TimeoutException) else "no reply"
            raise SourceError(f"{url}: {type(error).__name__}: {error}", reason=reason) from None

    def json(self, path: str = "", params: Any = None, *, body: object = None) -> Any:
        content = self.content(path, params, body=body)
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            message = f"{self._base_url + path}: not JSON: {content[:60]!r}"
            raise SourceError(message, reason="not JSON") from None

    def _read(self, url: str, response: httpx.Response) -> bytes:
        if response.is_success:
            return self._body(url, response, self._max_bytes)
        said = ""
        with suppress(SourceError, bodies.Oversized, httpx.HTTPError):  # the status will do
            said = self._body(url, response, MAX_ERROR_BYTES).decode(errors="replace")
        status = response.status_code
        wait = waiting.retry_after(response.headers)
        raise SourceError(f"{url}: HTTP {status}", status, wait, said=said)

    def _body(self, url: str, response: httpx.Response, max_bytes: int) -> bytes:
        deadline, content = time.monotonic() + self._timeout, bytearray()
        for piece in bodies.pieces(response, max_bytes):
            content += piece
            if time.monotonic() > deadline:
                message = f"{url}: the reply took over {self._timeout:g} s"
                raise SourceError(message, reason="timed out")
        return bytes(content)
