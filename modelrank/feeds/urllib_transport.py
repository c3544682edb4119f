"""Sends a request with Python's own HTTP client, for a service that turns httpx away."""

import urllib.request
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from urllib.error import URLError

import httpx

from modelrank.feeds import network

PIECE_BYTES = 65_536


class ThroughUrllib(network.Outbound):
    """A transport that uses urllib, but falls back on httpx if the proxy is not plain HTTP."""

    def send(self, request: httpx.Request, proxy: httpx.URL | None) -> httpx.Response:
        if proxy and proxy.scheme != "http":
            return super().send(request, proxy)
        # With only these handlers, urllib follows no redirect and raises no error for a status.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler(context=network.certificates()))
        if proxy:
            opener.add_handler(urllib.request.ProxyHandler({request.url.scheme: str(proxy)}))
        asked = urllib.request.Request(
            str(request.url), request.read() or None, dict(request.headers), method=request.method
        )
        try:
            reply = opener.open(asked, timeout=request.extensions["timeout"]["read"])
        except URLError as error:
            is_late = isinstance(error.reason, TimeoutError)
            kind = httpx.ConnectTimeout if is_late else httpx.ConnectError
            raise kind(str(error.reason)) from error
        except (OSError, HTTPException) as error:
            raise _while_reading(error) from error
        headers = [(name.encode(), value.encode()) for name, value in reply.getheaders()]
        return httpx.Response(reply.status, headers=headers, stream=_UrllibBody(reply))


class _UrllibBody(httpx.SyncByteStream):
    def __init__(self, reply: HTTPResponse) -> None:
        self._reply = reply

    def __iter__(self) -> Iterator[bytes]:
        try:
            while piece := self._reply.read1(PIECE_BYTES):
                yield piece
        except (OSError, HTTPException) as error:
            raise _while_reading(error) from error

    def close(self) -> None:
        self._reply.close()


def _while_reading(error: Exception) -> httpx.TransportError:
    kind = httpx.ReadTimeout if isinstance(error, TimeoutError) else httpx.ReadError
    return kind(str(error))
