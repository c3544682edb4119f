import pytest

from tests.support.desk import Desk
from tests.support.world import World


@pytest.fixture
def desk(world):
    """On each database."""
    return Desk(world)


@pytest.fixture
def one_desk(user):
    """On SQLite alone, for what no query bears on."""
    world = World(user)
    with world.ledger:
        yield Desk(world)
