"""Defines the HTTP client for outside services, which has limits on time, size and request rate."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import httpx

from modelrank.config.errors import TryLater
from modelrank.config.files import MB
from modelrank.config.secrets import excerpt, redact
from modelrank.feeds import bodies, network, waiting

USER_AGENT = "ModelRank/0.2 (forecasting benchmark)"
MAX_ERROR_BYTES = 20_000
# This finds JSON escapes. An escaped backslash or a whole surrogate pair is captured, to be kept.
# Half a pair or a NUL is matched but not captured, to be replaced.
_ESCAPES = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\u(?:d[89a-f]\w\w|0000)", re.IGNORECASE)


class SourceError(TryLater):
    """An outside service gave no usable reply.

    `retry_after` is how many seconds the service asked us to wait. `reason` names the kind of
    failure in a few fixed words, so that failures can be counted. `said` is the body of the error
    reply, if that is short. `sent` is false if the request cannot have reached the service.
    """

    def __init__(
        self,
        message: str,
        status: int | None = None,
        retry_after: float | None = None,
        *,
        reason: str = "unusable reply",
        said: str = "",
        sent: bool = True,
    ) -> None:
        super().__init__(redact(message))
        self.status, self.retry_after = status, retry_after
        self.reason = f"HTTP {status}" if status else reason
        self.said = redact(said)
        self.sent = sent
        self.timed_out = self.reason == network.TIMED_OUT


class Client:
    """Sends requests to one service, at most `per_second`. Any failure raises `SourceError`."""

    def __init__(
        self,
        base_url: str = "",
        *,
        headers: Mapping[str, str] | None = None,
        per_second: float | None = None,
        timeout_seconds: float = 30,
        max_bytes: int = 32 * MB,
        transport: httpx.BaseTransport | None = None,
        follow_redirects: bool = False,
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
            follow_redirects=follow_redirects,
            transport=transport or network.Outbound(),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def content(self, path: str = "", params: Any = None, *, body: object = None) -> bytes:
        """Returns the reply's body. The request is a GET, or a POST of `body` as JSON."""
        if self._per_second:
            time.sleep(waiting.book_turn(self._base_url, self._per_second) or 0)
        url = self._base_url + path
        method = "GET" if body is None else "POST"
        deadline = time.monotonic() + self._timeout
        try:
            with self._http.stream(method, url, params=params, json=body) as response:
                return self._read(url, response, deadline)
        except bodies.Oversized:
            message = f"{url}: the reply is over {self._max_bytes / MB:g} MB"
            raise SourceError(message, reason="oversized reply") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            failure = network.explain(error, url)
            sent = not isinstance(error, network.NEVER_SENT)
            raise SourceError(f"{url}: {failure.words}", reason=failure.reason, sent=sent) from None

    def json(self, path: str = "", params: Any = None, *, body: object = None) -> Any:
        """Returns the reply parsed as JSON, with characters that we cannot store as U+FFFD."""
        content = self.content(path, params, body=body)
        text = content.decode("utf-8-sig", errors="replace")
        try:
            return json.loads(_ESCAPES.sub(lambda found: found[1] or "\ufffd", text))
        except (ValueError, RecursionError):
            message = f"{self._base_url + path}: not JSON: {excerpt(content)}"
            raise SourceError(message, reason="not JSON") from None

    def _read(self, url: str, response: httpx.Response, deadline: float) -> bytes:
        if response.is_success:
            return _body(response, self._max_bytes, deadline)
        said = ""
        with suppress(httpx.HTTPError):  # The status is enough if the body cannot be read.
            said = _body(response, MAX_ERROR_BYTES, deadline).decode(errors="replace")
        status = response.status_code
        message = f"{url}: HTTP {status}"
        if status == httpx.codes.PROXY_AUTHENTICATION_REQUIRED:
            message += ": the proxy wants a user name and a password"
        elif response.has_redirect_location:
            message += f": it has moved to {response.headers['location'].partition('?')[0]:.200}"
        raise SourceError(message, status, waiting.retry_after(response.headers), said=said)


def _body(response: httpx.Response, max_bytes: int, deadline: float) -> bytes:
    content = bytearray()
    for piece in bodies.pieces(response, max_bytes):
        content += piece
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("the reply is too slow")
    return bytes(content)
