"""The guard as a pure function, and against this test's own loopback servers. Nothing else."""

import pytest

from modelrank.feeds.guard import PublicOnly, is_listed, is_public
from modelrank.feeds.http import Client, SourceError
from tests.support.server import Response

PRIVATE = """127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1
255.255.255.255 :: ::1 fe80::1%lo fc00::1 fec0::1 ff0e::1 ::127.0.0.1 ::ffff:10.0.0.1
::ffff:100.64.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1::"""


def test_addresses_are_told_apart():
    assert [address for address in PRIVATE.split() if is_public(address)] == []
    assert all(map(is_public, ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8"]))


def test_an_allowed_server_is_matched_by_scheme_host_and_port():
    allowed = ["https://feeds.example/news"]
    assert is_listed("https://FEEDS.example:443/other", allowed)
    others = "https://feeds.example.net https://feeds.example@b.example https://feeds.example:8"
    assert not any(is_listed(url, allowed) for url in [*others.split(), "http://feeds.example"])


def fetch(url, allowed=(), offline=False):
    with Client(transport=PublicOnly(allowed, offline=offline), follow_redirects=True) as client:
        return client.content(url)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "127.1"])
def test_loopback_is_refused_however_it_is_spelled(serve, host):
    server = serve(lambda _: "private")
    with pytest.raises(SourceError, match="private address"):
        fetch(f"http://{host}:{server.server_port}/")
    assert server.requests == []


@pytest.mark.parametrize(("offline", "reason"), [(False, "private address"), (True, "offline")])
def test_a_redirect_is_checked_too(serve, offline, reason):
    inner = serve(lambda _: "private")
    outer = serve(lambda _: Response("moved", 302, {"Location": inner.url}))
    with pytest.raises(SourceError, match=reason):
        fetch(outer.url, [outer.url], offline)
    assert inner.requests == []
    assert fetch(outer.url, [outer.url, inner.url], offline) == b"private"


def test_a_loop_of_redirects_ends(serve):
    server = serve(lambda _: Response("", 302, {"Location": "/again"}))
    with pytest.raises(SourceError, match="redirects without end"):
        fetch(server.url, [server.url])
