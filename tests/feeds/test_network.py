"""Proxies, certificates and the words for a failure. Every name leads to this test's servers."""

import socket
import ssl
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from modelrank.evidence.search import recent_articles
from modelrank.feeds import network, pages
from modelrank.feeds.guard import PublicOnly
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.urllib_transport import ThroughUrllib
from tests.support.relays import HOST, Relay, without_network
from tests.support.server import Response, Server

TRANSPORTS = {
    "plain": network.Outbound,
    "urllib": ThroughUrllib,
    "guarded": lambda: PublicOnly(unknown_names=True),
}


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    without_network(monkeypatch, {"inside.example": "127.0.0.1"})
    for name in (*network.CERTIFICATE_VARIABLES, "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A file with a certificate that signs itself, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f"CN={HOST}")
    years = datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *years)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), False)
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path = tmp_path_factory.mktemp("tls") / "root.pem"
    path.write_bytes(builder.sign(key, SHA256()).public_bytes(Encoding.PEM) + secret)
    return path


@pytest.fixture
def secure(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with Server(lambda _: "secret") as server:
        accept = server.get_request
        server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("", 0))
        yield server


@pytest.fixture
def listener():
    """A port that takes connections and says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as made:
        yield made


def fetch(url, kind="plain", seconds=30):
    with Client(transport=TRANSPORTS[kind](), timeout_seconds=seconds) as client:
        return client.content(url)


def failure(url, kind="plain", seconds=30):
    with pytest.raises(SourceError) as raised:
        fetch(url, kind, seconds)
    return raised.value


@pytest.mark.parametrize("kind", TRANSPORTS)
@pytest.mark.parametrize("scheme", ["http", "socks5", "socks5h", "socks"])
def test_every_client_uses_the_hosts_proxy_and_certificates(
    monkeypatch, secure, certificate, kind, scheme
):
    with Relay(secure.server_port) as relay:
        monkeypatch.setenv("all_proxy", f"{scheme}://{relay.address}")
        refused = failure(f"https://{HOST}/", kind)
        assert refused.reason == "certificate not trusted" and "SSL_CERT_FILE" in str(refused)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        assert fetch(f"https://{HOST}/", kind) == b"secret"
    assert relay.hosts == [HOST, HOST]


def test_a_mandates_feed_goes_through_the_proxy(arena, news, monkeypatch):
    news.publish("Copper strike ends", feed="news")
    arena.user.mandate("metals", f"---\nfeeds: http://{HOST}/feeds/news\n---\nMetals.")
    arena.configure(evidence={"allowed_urls": [f"http://{HOST}"]})
    with Relay(news.server_port) as relay:
        monkeypatch.setenv("http_proxy", relay.address)
        found = recent_articles(arena.router, arena.fleet.mandates["metals"])
    assert [article.title for article in found] == ["Copper strike ends"]


@pytest.mark.parametrize(
    ("url", "is_direct"),
    [
        ("http://127.0.0.1:11434", True),
        ("http://localhost:4000", True),
        ("http://[::1]:4000", True),
        ("http://10.2.3.4:8000", True),
        ("https://llm.corp.example", True),
        ("http://10.9.3.4:8000", False),
        ("https://notcorp.example", False),
    ],
)
def test_this_machine_and_no_proxy_are_reached_directly(monkeypatch, url, is_direct):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1080")
    monkeypatch.setenv("NO_PROXY", "10.2.0.0/16, .corp.example,::1/128")
    assert (network.proxy_for(url) is None) == is_direct


def test_the_guard_holds_through_a_proxy(serve, monkeypatch):
    server = serve(lambda _: Response("", 302, {"Location": "http://inside.example/"}))
    with Relay(server.server_port) as relay:
        monkeypatch.setenv("http_proxy", relay.address)
        assert "private address" in str(failure("http://inside.example/", "guarded"))
        for host in ("wiki", "wiki.example.internal"):
            assert "may be private" in str(failure(f"http://{host}/", "guarded"))
        with pytest.raises(SourceError, match="may be private"):  # a model chose this one
            pages.read_page(f"http://{HOST}/", (), False, 30, lambda _: None)
        assert relay.hosts == []
        with pytest.raises(SourceError, match="private address"):
            pages.read_page(f"http://{HOST}/", [f"http://{HOST}"], False, 30, lambda _: None)


@pytest.mark.parametrize("kind", ["plain", "urllib"])
def test_a_failure_names_its_cause(monkeypatch, listener, kind):
    silent = f"127.0.0.1:{listener.getsockname()[1]}"
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unused.getsockname()[1]}"
        late = failure(f"http://{silent}", kind, 0.05)
        assert (late.reason, late.sent) == ("timed out", True)
        refused = failure(f"http://{closed}", kind)
        assert (refused.reason, refused.sent) == ("connection refused", False)
        assert failure(f"http://{HOST}", kind).reason == "name not found"
        for proxy, words in (
            (f"http://ann:pw@{closed}", f"the proxy http://{closed} failed: the connection was"),
            (f"socks5://{silent}", "failed: no SOCKS 5 connection was made"),
            (f"socks4://{closed}", "all_proxy must be like"),
        ):
            monkeypatch.setenv("all_proxy", proxy)
            assert words in str(failure(f"https://{HOST}", kind, 0.2))
    monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
    assert "SSL_CERT_FILE names missing.pem" in str(failure(f"https://{silent}", kind))


def test_a_service_that_has_moved_says_where(serve):
    server = serve(lambda _: Response("", 301, {"Location": "https://new.example/v2?key=1"}))
    assert str(failure(server.url)).endswith("HTTP 301: it has moved to https://new.example/v2")


def test_urllib_opens_tls_as_it_does_by_default(listener):
    """ClinicalTrials.gov is reported to tell clients apart by their first TLS message."""

    def extensions(send):
        with ThreadPoolExecutor(1) as threads, suppress(OSError):
            threads.submit(send, f"https://127.0.0.1:{listener.getsockname()[1]}")
            with listener.accept()[0] as connection:
                hello = connection.recv(4096)
        at = 44 + hello[43]  # past the session's id
        at += 2 + int.from_bytes(hello[at : at + 2]) + 4  # past the ciphers
        kinds = []
        while at < len(hello):
            kinds.append(int.from_bytes(hello[at : at + 2]))
            at += 4 + int.from_bytes(hello[at + 2 : at + 4])
        return kinds

    ours = extensions(lambda url: fetch(url, "urllib"))
    assert len(ours) > 5 and ours == extensions(urllib.request.build_opener().open)
