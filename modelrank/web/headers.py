"""Gives every reply the security headers and an ETag, and answers HEAD requests."""

import hashlib

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Inline styles are allowed for Plotly, which adds its own. Inline scripts never are.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'"
)
SECURITY = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class CommonHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held: list[Message] = []

        async def forward(message: Message) -> None:
            if message["type"] == "http.response.start":
                held.append(message)
                return
            if held:
                _complete(held[0], message, Headers(scope=scope).get("if-none-match", ""))
                await send(held.pop())
            await send(message)

        # The server itself drops the body of a reply to HEAD.
        asked = {**scope, "method": "GET"} if scope.get("method") == "HEAD" else scope
        await self.app(asked, receive, forward if scope["type"] == "http" else send)


def _complete(start: Message, body: Message, known_tags: str) -> None:
    """Adds the common headers to a reply, and makes it a 304 if the client already has its body.

    `known_tags` is the request's If-None-Match header. Errors and streamed replies get no ETag.
    """
    headers = MutableHeaders(scope=start)
    headers.update(SECURITY)
    headers.setdefault("Cache-Control", "no-cache")
    if start["status"] != 200 or body.get("more_body"):
        return
    if "etag" not in headers:
        headers["ETag"] = f'W/"{hashlib.sha256(body["body"]).hexdigest()[:32]}"'
    if known_tags == "*" or headers["etag"].removeprefix("W/") in known_tags:
        start["status"], body["body"] = 304, b""
        del headers["content-length"]
