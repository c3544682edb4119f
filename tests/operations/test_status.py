from modelrank.operations.status import read_status


def test_a_market_past_its_close_is_not_counted_as_open(world, model):
    world.configure(model.entry())
    world.offer("soon", days=1)
    world.offer("later", days=3)
    world.pass_time(days=2)
    with world.ledger.read() as session:
        found = read_status(session, world.fleet.settings, world.clock.now())
    assert found.markets.by_status == {"closed": 1, "open": 1}
