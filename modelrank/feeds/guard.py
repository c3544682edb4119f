"""Fetches an address that someone else chose, without reaching into a private network.

A host's name is looked up, every address is checked, and the connection is made to one that was
checked. A proxy looks the name up again for itself, so through one the check is weaker.
"""

import re
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

import httpx

from modelrank.feeds import network
from modelrank.feeds.http import SourceError

_NAT64 = IPv6Network("64:ff9b::/96")
_UNICAST = IPv6Network("2000::/3")
# A name with no dot, or with an ending that only private networks use.
_PRIVATE_NAME = re.compile(r"[^.]*|.*\.(internal|intranet|local|localhost|lan|corp|home|arpa)")
_ADVICE = "To read it, add its server to evidence.allowed_urls."


def is_public(address: str) -> bool:
    """Returns whether an IP address is public. An IPv4 address wrapped in IPv6 is unwrapped."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        inner = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        return is_public(str(inner)) if inner else ip in _UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast


def is_listed(url: str | httpx.URL, allowed: Iterable[str]) -> bool:
    """Returns whether the URL has the scheme, host and port of one of the `allowed` addresses."""
    try:
        return _server(url) in map(_server, allowed)
    except (httpx.InvalidURL, UnicodeError):
        return False


class PublicOnly(network.Outbound):
    """A transport for `Client` that refuses private addresses, also after a redirect.

    Servers in `allowed` pass unchecked. When `offline`, all others are refused. A name that this
    machine cannot look up is refused too, unless `unknown_names` lets a proxy look it up.
    """

    def __init__(
        self, allowed: Iterable[str] = (), *, offline: bool = False, unknown_names: bool = False
    ) -> None:
        # Connections are made by IP address, so a reused one could carry a request for another
        # host.
        super().__init__(kept_connections=0)
        self._allowed, self._offline = tuple(allowed), offline
        self._unknown_names = unknown_names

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
        url = request.url
        proxy = network.proxy_for(url)
        addresses = _addresses(url)
        if not all(map(is_public, addresses)):
            raise SourceError(f"{url} is on a private address. {_ADVICE}")
        if proxy:
            may_pass = self._unknown_names and not _PRIVATE_NAME.fullmatch(url.host.rstrip("."))
            if not addresses and not may_pass:
                cause = "only the proxy can look its name up, so it may be private"
                raise SourceError(f"{url}: {cause}. {_ADVICE}")
            return self.send(request, proxy)
        if not addresses:
            raise SourceError(f"{url}: the name was not found", reason="name not found")
        for address in addresses[:-1]:
            try:
                return self.send(_pinned(request, address), None)
            except httpx.ConnectError:
                continue
        return self.send(_pinned(request, addresses[-1]), None)


def _addresses(url: httpx.URL) -> list[str]:
    """Returns the IP addresses of the URL's host, or none if its name cannot be looked up here."""
    try:
        answers = socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return [str(answer[4][0]) for answer in answers]


def _pinned(request: httpx.Request, address: str) -> httpx.Request:
    """Returns the request, redirected to the IP address that was checked.

    Otherwise the name would be looked up again, and could then give a private address.
    """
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
