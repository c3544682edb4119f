"""A source's reply is held to its limit, however far it would inflate."""

import gzip
import tracemalloc

import pytest

from modelrank.feeds.http import Client, SourceError
from tests.support.server import Response


def fetch(serve, body):
    server = serve(lambda _: Response(body, 200, {"Content-Encoding": "gzip"}))
    with Client(server.url, max_bytes=1_000_000) as client:
        return client.content(), server.requests[0].headers["accept-encoding"]


def test_only_the_encoding_that_is_bounded_is_asked_for(serve):
    assert fetch(serve, gzip.compress(b"x" * 1_000_000)) == (b"x" * 1_000_000, "gzip")


@pytest.mark.slow
def test_a_reply_that_inflates_past_the_limit_is_never_held(serve):
    body = gzip.compress(b" " * 60_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(SourceError, match="over 1 MB"):
            fetch(serve, body)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20e6


def test_a_garbled_encoding_is_the_sources_fault(serve):
    with pytest.raises(SourceError, match="cannot be unpacked"):
        fetch(serve, b"not zipped at all")
