"""Readers that leave or stall in the middle of a download."""

import gc
import socket
from contextlib import ExitStack

import httpx
import pytest

from modelrank.web import downloads
from modelrank.web.context import DOWNLOADS_AT_ONCE
from tests.support.fleet import until
from tests.support.home import sighting


@pytest.fixture
def client(world, site):
    """Its markets make 25 MB, more than any socket's buffers hold."""
    world.configure().offer(*map(str, range(2500)), mirrored=True, description="x" * 10_000)
    gc.disable()  # which would free a forgotten cursor by luck
    yield site(world.user)
    gc.enable()


def begin_download(client):
    reader = socket.create_connection((client.base_url.host, client.base_url.port))
    reader.sendall(b"GET /downloads/tape.csv HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert reader.recv(12) == b"HTTP/1.1 200"
    return reader


def holds_no_view(world):
    with world.ledger.engine.connect() as connection:
        if world.ledger.is_sqlite:
            _, logged, copied = connection.exec_driver_sql("PRAGMA wal_checkpoint").one()
            return logged == copied
        idle = "state = 'idle in transaction' AND datname = current_database()"
        return not connection.exec_driver_sql(f"SELECT 1 FROM pg_stat_activity WHERE {idle}").all()


@pytest.mark.slow
def test_a_cancelled_download_lets_go_of_the_ledger(world, client):
    with begin_download(client):
        world.offer("new")
        assert not holds_no_view(world)
    until(lambda: holds_no_view(world), 15)
    assert [client.get("/api/markets/new").status_code for _ in range(6)] == [200] * 6


@pytest.mark.slow
def test_stalled_readers_are_cut_off(world, client, monkeypatch):
    monkeypatch.setattr(downloads, "STALL_SECONDS", 1.0)
    with ExitStack() as stack:
        readers = [stack.enter_context(begin_download(client)) for _ in range(DOWNLOADS_AT_ONCE)]
        world.offer("new")
        assert client.get("/downloads/windows.csv").status_code == 200
        until(lambda: holds_no_view(world), 30)
        with readers[0].makefile("rb") as rest:
            assert not rest.read().endswith(b"\r\n0\r\n\r\n")


@pytest.mark.slow
def test_no_download_lasts_past_the_limit(user, site, monkeypatch):
    monkeypatch.setattr(downloads, "LONGEST_SECONDS", 0)
    user.configure().run("replay", user.tape([sighting(model="m", probability=0.9)]))
    with pytest.raises(httpx.HTTPError):
        site(user).get("/downloads/bets.csv").raise_for_status()
