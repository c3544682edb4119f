import pytest

from modelrank.ledger.seal import seal


@pytest.fixture
def traded(world, model):
    """A sealed ledger of three wakeups, one market each, with market "a" paid."""
    world.configure(model.entry())
    for market in "abc":
        world.offer(market, days=99999)
        world.wake()
    world.propose("a", "YES", evidence={"zeta": 1e22, "alpha": ["é😀\x00", -0.0, None]})
    world.pay()
    seal(world.ledger)
    return world
