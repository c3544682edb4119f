"""Fetching an address that someone else chose, without reaching into a private network."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

import httpx

from modelrank.feeds.http import SourceError, certificates

_NAT64 = IPv6Network("64:ff9b::/96")
_UNICAST = IPv6Network("2000::/3")
_ADVICE = "To read it, add its server to evidence.allowed_urls."


def is_public(address: str) -> bool:
    """Whether an IP address is on the open internet. An IPv4 one inside IPv6 is judged as such."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        inner = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        return is_public(str(inner)) if inner else ip in _UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast


def is_listed(url: str | httpx.URL, allowed: Iterable[str]) -> bool:
    """Whether its scheme, host and port are those of an allowed address."""
    try:
        return _server(url) in map(_server, allowed)
    except (httpx.InvalidURL, UnicodeError):
        return False


class PublicOnly(httpx.HTTPTransport):
    """A transport for `Client` that checks every request, so every redirect too.

    Servers in `allowed` pass unchecked. When `offline`, no other does.
    """

    def __init__(self, allowed: Iterable[str] = (), *, offline: bool = False) -> None:
        # Connections are made by IP address, so a kept one could serve another host's name.
        super().__init__(verify=certificates(), limits=httpx.Limits(max_keepalive_connections=0))
        self._allowed, self._offline = tuple(allowed), offline

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        listed = is_listed(request.url, self._allowed)
        response = super().handle_request(request) if listed else self._send_checked(request)
        if not response.has_redirect_location:
            return response
        # httpx would read a redirect's body whole, however large it is.
        response.close()
        return httpx.Response(response.status_code, headers=response.headers.raw)

    def _send_checked(self, request: httpx.Request) -> httpx.Response:
        if self._offline:
            raise SourceError(f"{request.url} is not fetched while offline. {_ADVICE}")
        *others, last = _public_addresses(request.url)
        for address in others:
            try:
                return super().handle_request(_pinned(request, address))
            except httpx.ConnectError:
                continue
        return super().handle_request(_pinned(request, last))


def _public_addresses(url: httpx.URL) -> list[str]:
    try:
        answers = socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise SourceError(f"{url}: the name was not found: {error}") from None
    addresses = [str(answer[4][0]) for answer in answers]
    if not all(map(is_public, addresses)):
        raise SourceError(f"{url} is on a private address. {_ADVICE}")
    return addresses


def _pinned(request: httpx.Request, address: str) -> httpx.Request:
    """To the address that was checked: a second look-up could be given another answer."""
    return httpx.Request(
        request.method,
        request.url.copy_with(host=address),
        headers=request.headers,
        stream=request.stream,
        extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
    )


def _server(url: str | httpx.URL) -> tuple[str, bytes, int | None]:
    parts = httpx.URL(url)
    return parts.scheme, parts.raw_host, parts.port
