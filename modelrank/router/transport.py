"""The HTTP beneath one LiteLLM call: bounded in time and size, and kept as it arrived.

LiteLLM's time-out is for each read, it has no limit of size, and its errors lose the status and
the headers that the provider sent. Its requests leave through `feeds.network`, like any other.
"""

import json
import time
from collections.abc import Callable
from contextlib import closing, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import httpx

from modelrank.config.files import MB
from modelrank.feeds import bodies, network
from modelrank.router import dialects, timing

T = TypeVar("T")
MAX_REPLY_BYTES = 5 * MB
# For LiteLLM's own work before and after the request, such as importing a provider's code.
LOCAL_SECONDS = 10.0
# Lets httpx's time-out come first, since it knows whether a connection was ever made.
MARGIN_SECONDS = 0.3
_outbound = network.Outbound()
_current: ContextVar["CallTransport | None"] = ContextVar("transport", default=None)


@dataclass
class HttpResult:
    """What came of one HTTP request. `status` is None until a whole reply has arrived."""

    sent: bool = False
    status: int | None = None
    headers: httpx.Headers = field(default_factory=httpx.Headers)
    body: Any = None  # None unless it is JSON
    oversized: bool = False
    lost: ConnectionError | None = None  # why no whole reply came, in our words


class CallTransport:
    """Carries the HTTP requests of one LiteLLM call, within its limits of time and size.

    `http` describes the request that carried the prompt, since LiteLLM may make others.
    """

    def __init__(self, seconds: float) -> None:
        self.http = HttpResult()
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds + LOCAL_SECONDS
        self._transferring = False
        self._longest_request = -1

    def run(self, call: Callable[[], T]) -> T:
        """Returns the result of a LiteLLM call. Raises OverBudget if the user will not wait."""

        def work() -> T:
            _current.set(self)
            return call()

        def deadline() -> float:
            return self._deadline + (MARGIN_SECONDS if self._transferring else LOCAL_SECONDS)

        try:
            return timing.until(deadline, work)
        except TimeoutError:
            raise self._timeout() from None

    def transfer(self, request: httpx.Request) -> httpx.Response:
        """Sends one of LiteLLM's requests, and returns the reply in a form that it can read."""
        self._deadline = min(self._deadline, time.monotonic() + self._seconds)
        self._check_time()
        http = HttpResult(sent=True)
        length = int(request.headers.get("content-length", 0))
        if length >= self._longest_request:
            self._longest_request = length
            self.http = http
        request.headers["accept-encoding"] = bodies.ENCODING
        content = bytearray()
        self._transferring = True
        try:
            with closing(_outbound.handle_request(request)) as response:
                for piece in bodies.pieces(response, MAX_REPLY_BYTES):
                    content += piece
                    self._check_time()
        except httpx.HTTPError as error:
            http.oversized = isinstance(error, bodies.Oversized)
            http.sent = not isinstance(error, network.NEVER_SENT)
            words = network.explain(error, request.url).words
            http.lost = ConnectionError(f"{request.url.netloc.decode()}: {words}")
            raise
        finally:
            self._transferring = False
        http.status = response.status_code
        http.headers = response.headers
        with suppress(ValueError, RecursionError):
            http.body = json.loads(content)
            if response.is_success:
                content[:] = json.dumps(dialects.standard(http.body)).encode()
        framing = (b"content-encoding", b"content-length", b"transfer-encoding")
        headers = [pair for pair in response.headers.raw if pair[0].lower() not in framing]
        return httpx.Response(http.status, headers=headers, stream=httpx.ByteStream(bytes(content)))

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise self._timeout()

    def _timeout(self) -> httpx.ReadTimeout:
        return httpx.ReadTimeout(f"timed out, with no whole reply within {self._seconds:g} s")


def _take_over_httpx() -> None:
    """Makes httpx's clients send through the `CallTransport` whose `run` they are within, if any.

    LiteLLM builds many clients, and a transport handed to it would miss some of them.
    """
    plain_send, plain_init = httpx.HTTPTransport.handle_request, httpx.Client.__init__

    def handle_request(self: httpx.HTTPTransport, request: httpx.Request) -> httpx.Response:
        if not (transport := _current.get()):
            return plain_send(self, request)
        _current.set(None)  # or the request that `transfer` sends would be caught here again
        try:
            return transport.transfer(request)
        finally:
            _current.set(transport)

    def init(self: httpx.Client, **options: Any) -> None:
        # httpx's own reading of the proxy settings refuses some that are common.
        if _current.get():
            options["trust_env"] = False
        plain_init(self, **options)

    httpx.HTTPTransport.handle_request = handle_request  # type: ignore[method-assign]
    httpx.Client.__init__ = init  # type: ignore[method-assign]


_take_over_httpx()
