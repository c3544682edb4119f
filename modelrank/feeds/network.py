"""Carries the requests of feeds, mirrors, venues and models out to the network.

It applies the host's own settings, which are read from the environment: the proxy
(`https_proxy`, `http_proxy`, `all_proxy` and `no_proxy`) and the trusted certificates. It also
bounds the time that connecting may take, and puts a failure into words.
"""

import os
import socket
import ssl
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_address, ip_network
from threading import Lock, Timer
from typing import Any

import certifi
import httpx

CONNECT_SECONDS = 10.0
# This is a failure's `reason` when the service took too long. Some callers test for it.
TIMED_OUT = "timed out"
# Each of these names a file of trusted certificates. The first that is set counts.
CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# After one of these, the request cannot have reached the service.
NEVER_SENT = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.PoolTimeout,
    httpx.ProxyError,
    httpx.LocalProtocolError,
    httpx.UnsupportedProtocol,
    httpx.InvalidURL,
)


def certificate_variable() -> str | None:
    """Returns the name of the variable that points to the trusted certificates, if one is set."""
    return next((name for name in CERTIFICATE_VARIABLES if os.environ.get(name)), None)


def certificates() -> ssl.SSLContext:
    """Returns a TLS context that trusts the certificate file named in the environment.

    If none is named, it trusts the system's certificates together with Mozilla's.
    """
    variable = certificate_variable()
    file = os.environ[variable] if variable else None
    try:
        return _context(file, os.environ.get("SSL_CERT_DIR") or None)
    except OSError as error:
        message = f"{variable} names {file}, which is no file of certificates: {error.strerror}"
        raise httpx.ConnectError(message) from None


@cache
def _context(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Builds a TLS context. It is cached, since building one costs more CPU than most requests."""
    context = ssl.create_default_context(cafile=file, capath=folder)
    if file is None:
        context.load_verify_locations(certifi.where())
    # Python's own HTTP client sets these two options, and some firewalls check for them.
    context.set_alpn_protocols(["http/1.1"])
    context.post_handshake_auth = True
    return context


def proxy_for(url: httpx.URL | str) -> httpx.URL | None:
    """Returns the proxy for this address, or None to connect directly, as always for localhost."""
    target = httpx.URL(url)
    named = urllib.request.getproxies()
    written = named.get(target.scheme) or named.get("all")
    if not written or _is_direct(target, named.get("no", "")):
        return None
    with suppress(httpx.InvalidURL):
        proxy = httpx.URL(written if "://" in written else f"http://{written}")
        if proxy.scheme == "socks":  # Desktop settings write SOCKS 5 this way.
            return proxy.copy_with(scheme="socks5")
        if proxy.scheme in ("http", "https", "socks5", "socks5h") and proxy.host:
            return proxy
    variable = f"{target.scheme if named.get(target.scheme) else 'all'}_proxy"
    raise httpx.ProxyError(f"{variable} must be like http://HOST:PORT or socks5://HOST:PORT")


def is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host == "localhost"


def _is_direct(target: httpx.URL, no_proxy: str) -> bool:
    for entry in no_proxy.split(","):
        with suppress(ValueError):  # urllib handles names in no_proxy, but not IP ranges.
            if ip_address(target.host) in ip_network(entry.strip(" []"), strict=False):
                return True
    return is_this_machine(target.host) or bool(urllib.request.proxy_bypass(target.netloc.decode()))


def public_name(proxy: httpx.URL) -> str:
    """Returns a proxy's address without its user name and password."""
    return f"{proxy.scheme}://{proxy.netloc.decode()}"


class Outbound(httpx.BaseTransport):
    """A transport that sends each request directly or through a proxy, and reuses connections."""

    def __init__(self, kept_connections: int = 20) -> None:
        self._limits = httpx.Limits(max_keepalive_connections=kept_connections)
        self._routes: dict[tuple[httpx.URL | None, ssl.SSLContext], httpx.HTTPTransport] = {}
        self._lock = Lock()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return self.send(request, proxy_for(request.url))

    def send(self, request: httpx.Request, proxy: httpx.URL | None) -> httpx.Response:
        timeouts = request.extensions.get("timeout", {})
        connect = min(timeouts.get("connect") or CONNECT_SECONDS, CONNECT_SECONDS)
        request.extensions["timeout"] = {**timeouts, "connect": connect}
        if proxy and proxy.scheme.startswith("socks"):
            request.extensions["trace"] = _HandshakeLimit(connect)
        trusted = certificates()
        with self._lock:
            if (proxy, trusted) not in self._routes:
                made = httpx.HTTPTransport(verify=trusted, limits=self._limits, proxy=proxy)
                self._routes[proxy, trusted] = made
            route = self._routes[proxy, trusted]
        return route.handle_request(request)

    def close(self) -> None:
        for route in self._routes.values():
            route.close()


class _HandshakeLimit:
    """Hangs up on a SOCKS proxy that stays silent, for which httpx would wait without end."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def __call__(self, event: str, details: dict[str, Any]) -> None:
        if event == "socks.setup_socks5_connection.started":
            connection = details["stream"].get_extra_info("socket")
            self._timer = Timer(self._seconds, _hang_up, [connection])
            self._timer.daemon = True
            self._timer.start()
        elif event.startswith("socks.setup_socks5_connection."):
            self._timer.cancel()
            if error := details.get("exception"):
                raise httpx.ProxyError(f"no SOCKS 5 connection was made ({error})") from error


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


@dataclass(frozen=True)
class NetworkFailure:
    """Why a request failed. `reason` is a short label for counting, and `words` the details."""

    reason: str
    words: str


def explain(error: Exception, url: httpx.URL | str) -> NetworkFailure:
    """Returns a plain explanation of why a request to this address got no reply."""
    causes = list(_causes(error))
    if untrusted := next((x for x in causes if isinstance(x, ssl.SSLCertVerificationError)), None):
        mend = "If your network signs its own, set SSL_CERT_FILE to a file that holds its root"
        words = f"its certificate is not trusted ({untrusted.verify_message.rstrip('.')}). {mend}"
        return NetworkFailure("certificate not trusted", words)
    failure = _plainly(error, causes)
    is_tls = any(isinstance(cause, ssl.SSLError) for cause in causes)
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        with suppress(httpx.ProxyError):
            if not is_tls and causes[1:] and (proxy := proxy_for(url)):
                words = f"the proxy {public_name(proxy)} failed: {failure.words}"
                return NetworkFailure("proxy failed", words)
    return failure


def _plainly(error: Exception, causes: list[BaseException]) -> NetworkFailure:
    if any(isinstance(cause, socket.gaierror) for cause in causes):
        return NetworkFailure("name not found", "the name was not found")
    if any(isinstance(cause, ConnectionRefusedError) for cause in causes):
        return NetworkFailure("connection refused", "the connection was refused")
    if isinstance(error, httpx.ConnectTimeout):
        return NetworkFailure(TIMED_OUT, "timed out while connecting")
    if isinstance(error, httpx.TimeoutException):
        return NetworkFailure(TIMED_OUT, "timed out, with no whole reply")
    if isinstance(error, httpx.DecodingError):
        return NetworkFailure("garbled reply", "the reply cannot be unpacked")
    if isinstance(error, httpx.TooManyRedirects):
        return NetworkFailure("too many redirects", "it redirects without end")
    return NetworkFailure("no reply", str(error).rstrip(".") or type(error).__name__)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
