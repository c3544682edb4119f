from modelrank.operations.funnel import Drop, read_funnel
from modelrank.operations.status import read_status
from tests.support.models import failure, forecasting


def funnel(world):
    with world.ledger.read() as session:
        one = read_funnel(session, world.fleet.settings, world.clock.now(), "general")
        status = read_status(session, world.fleet.settings, world.clock.now())
    assert status.strategies[0].funnel == one
    return one


def test_each_market_is_counted_through_or_has_a_reason_for_its_drop(world, model):
    model.behaviour = forecasting(70)
    world.configure(model.entry(attempts=1))
    world.offer("traded")
    world.offer("agreed", price=0.7)
    world.offer("longshot", price=0.01)
    world.wake()
    world.offer("unlucky")
    model.behaviour = lambda body: failure(400)
    world.wake()
    world.offer("stale", mirrored=True)
    world.pass_time(hours=2)
    world.offer("new")

    found = funnel(world)

    assert (found.seen, found.matched, found.forecast, found.edge, found.filled) == (6, 6, 3, 2, 1)
    assert found.drops == [
        Drop("forecast", "closed, or its price is too old", 1),
        Drop("forecast", "the wakeup failed", 1),
        Drop("forecast", "waiting its turn", 1),
        Drop("edge", "edge under the minimum", 1),
        Drop("filled", "price outside the opening band", 1),
    ]


def test_old_trades_do_not_hide_two_idle_weeks(world, model):
    world.configure(model.entry()).offer("a")
    world.wake()
    assert funnel(world).filled == 1

    world.pass_time(days=14)

    assert funnel(world).drops == [Drop("forecast", "waiting its turn", 1)]
