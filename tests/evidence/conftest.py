import pytest

from tests.support.news import NewsServer
from tests.support.world import World


@pytest.fixture
def news():
    with NewsServer() as server:
        yield server


@pytest.fixture
def lite(user):
    """A world on SQLite alone."""
    made = World(user)
    with made.ledger:
        yield made
