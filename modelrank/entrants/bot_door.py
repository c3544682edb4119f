"""Serves OpenAI's chat protocol on loopback to one attempt of a bot. This server is the *door*.

A bot's process finds the door's address and token in its environment, where the OpenAI SDK and
LiteLLM look for them. This module knows only HTTP. `bot_calls.py` pays for the calls.
"""

import json
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from modelrank.config.files import MB
from modelrank.forms.form import Json

MAX_BODY_BYTES = 4 * MB
CHAT = "/v1/chat/completions"
# This path is not in OpenAI's API. It puts the standard forecasting prompt to a model, for a bot's
# `models.forecast`.
FORECAST = "/v1/forecast"
_IDLE_SECONDS = 30
_POLL_SECONDS = 0.02


class CallRefused(Exception):
    """A bot's request is answered with an error. Its message tells the bot's author the remedy.

    `cause` holds a provider's own words, which only the operator is shown. A bot could repeat them
    in a prompt or a reason, and those are public.
    """

    def __init__(self, status: HTTPStatus, message: str, cause: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.in_full = f"{message}: {cause}" if cause else message


Route = Callable[[bytes], Json]


class Door(ThreadingHTTPServer):
    """The local HTTP server through which one run of a bot calls models.

    `routes` answers each path's POST. `refusals` has the message of every error that was sent.
    """

    request_queue_size = 256

    def __init__(self, routes: Mapping[str, Route], models: Sequence[str]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes = routes
        self.models = models
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.token = f"sk-modelrank-{secrets.token_hex(24)}"
        self.refusals: list[str] = []


@contextmanager
def open_door(routes: Mapping[str, Route], models: Sequence[str]) -> Iterator[Door]:
    with Door(routes, models) as door:
        Thread(target=door.serve_forever, args=[_POLL_SECONDS], name="door", daemon=True).start()
        try:
            yield door
        finally:
            door.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Door
    timeout = _IDLE_SECONDS

    def handle(self) -> None:
        with suppress(ConnectionError):  # the bot may be stopped while it waits for a reply
            super().handle()

    def do_POST(self) -> None:
        try:
            self._answer()
        except CallRefused as refusal:
            self.server.refusals.append(refusal.in_full)
            code = refusal.status.name.lower()
            error = {"message": str(refusal), "type": "modelrank_error", "code": code}
            self._send(json.dumps({"error": error}), refusal.status)

    do_GET = do_POST

    def _answer(self) -> None:
        body = self._body()
        self._check_token()
        path = self.path.partition("?")[0]
        if (self.command, path) == ("GET", "/v1/models"):
            listed = [{"id": name, "object": "model"} for name in self.server.models]
            return self._send(json.dumps({"object": "list", "data": listed}))
        if self.command != "POST" or path not in self.server.routes:
            advice = f"Use the chat completions API: POST {CHAT}."
            raise CallRefused(HTTPStatus.NOT_FOUND, f"{path:.100} is not served. {advice}")
        reply = self.server.routes[path](body)
        if reply.get("object") == "chat.completion.chunk":
            events = f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n"
            return self._send(events, kind="text/event-stream")
        return self._send(json.dumps(reply))

    def _body(self) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or len(length) > 18 or "Transfer-Encoding" in self.headers:
            raise CallRefused(HTTPStatus.LENGTH_REQUIRED, "Send the body with a Content-Length.")
        if int(length) <= MAX_BODY_BYTES:
            return self.rfile.read(int(length))
        # A client that is cut off while it sends never reads the error, so the body is drained.
        left = int(length)
        while left and (piece := self.rfile.read(min(left, MB))):
            left -= len(piece)
        message = f"The request is over {MAX_BODY_BYTES / MB:g} MB. Send a shorter prompt."
        raise CallRefused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)

    def _check_token(self) -> None:
        given = self.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(given, f"Bearer {self.server.token}".encode()):
            raise CallRefused(
                HTTPStatus.UNAUTHORIZED,
                "That key is not this attempt's token. Read OPENAI_API_KEY from the environment "
                "each time the bot starts: a token is good for one attempt.",
            )

    def _send(
        self, text: str, status: HTTPStatus = HTTPStatus.OK, kind: str = "application/json"
    ) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        # The router has already repeated whatever is worth repeating. OpenAI's clients obey this.
        self.send_header("x-should-retry", "false")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Requests are not printed: the ledger records the calls."""
