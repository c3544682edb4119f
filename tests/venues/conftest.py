import pytest

from tests.support import manifold
from tests.support.trading import Trading


@pytest.fixture
def trading(arena, monkeypatch):
    yield from _trading(arena, monkeypatch)


@pytest.fixture
def any_trading(any_arena, monkeypatch):
    yield from _trading(any_arena, monkeypatch)


def _trading(world, monkeypatch):
    monkeypatch.setenv("MANIFOLD_API_KEY", manifold.KEY)
    with manifold.ManifoldVenue(world.clock) as venue:
        yield Trading(world, venue)
