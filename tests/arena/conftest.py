import pytest

from modelrank.config.clock import SystemClock
from tests.support.news import NewsServer
from tests.support.world import World


def _on_its_clock(world, monkeypatch):
    monkeypatch.setattr(SystemClock, "now", lambda _: world.clock.now())
    return world


@pytest.fixture
def arena(user, monkeypatch):
    """A world on SQLite whose clock the commands follow too."""
    world = World(user)
    with world.ledger:
        yield _on_its_clock(world, monkeypatch)


@pytest.fixture
def any_arena(world, monkeypatch):
    """The same, on each database."""
    return _on_its_clock(world, monkeypatch)


@pytest.fixture
def news(monkeypatch):
    monkeypatch.setenv("EXA_API_KEY", "exa-secret-key")
    with NewsServer() as server:
        yield server
