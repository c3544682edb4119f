import pytest

from modelrank.agents import queue
from modelrank.agents.queue import Place
from modelrank.feeds.records import Listing
from modelrank.ledger.tables import Wakeup
from tests.support.models import failure, forecasting


def places(world):
    with world.ledger.read() as session:
        found = queue.places(session, "general", world.clock.now(), world.fleet.settings)
    return [(candidate.id, candidate.place) for candidate in found]


def test_first_reviews_go_by_close_then_repeats_then_what_cannot_be_traded(world, model):
    world.configure(model.entry())
    world.offer("repeat", "held", mirrored=True, days=5)
    world.wake()
    world.pass_time(days=1)
    world.offer("repeat", mirrored=True, days=4)
    world.offer("held", mirrored=True, price=0.99, days=4)
    world.offer("sure", price=0.99, days=1)
    world.offer("late", days=90)
    world.pass_time(minutes=1)
    world.offer("soon", days=2)
    assert places(world) == [
        ("soon", Place.FIRST),
        ("late", Place.FIRST),
        ("held", Place.REPEAT),
        ("repeat", Place.REPEAT),
        ("sure", Place.LAST),
    ]
    world.configure(model.entry(), wakeup={"group_size": 3}).wake()
    assert world.rows(Wakeup)[-1].markets == ["soon", "late", "held"]
    world.pass_time(hours=2)
    assert dict(places(world)) == {
        "sure": Place.LAST,
        "soon": Place.UNCHANGED,
        "late": Place.UNCHANGED,
        "held": Place.HALTED,
        "repeat": Place.HALTED,
    }


def test_a_first_review_that_fails_blocks_no_other(world, model):
    world.configure(model.entry(attempts=1), wakeup={"group_size": 1}, panels={"enabled": True})
    world.offer("poison", days=1)
    world.offer("sound", days=2)
    model.behaviour = lambda _: failure(400)
    world.wake()
    assert places(world) == [("sound", Place.PANEL), ("poison", Place.REPEAT)]


def test_short_of_money_no_repeat_joins_a_panels_brief(world, model):
    model.behaviour = forecasting(50)
    pool = model.entry("a"), model.entry("b")
    world.configure(*pool).offer("old", days=90)
    world.wake()
    for name, share, expected in (("lean", 1e-6, ["lean"]), ("full", 0.5, ["full", "old"])):
        world.pass_time(days=1)
        world.configure(*pool, panels={"enabled": True, "budget_share": share})
        world.offer(name, days=0.5)
        world.wake()
        assert world.rows(Wakeup)[-1].markets == expected


def test_a_preview_places_a_market_at_the_edge_of_the_band_as_the_queue_does(world, model):
    world.configure(model.entry())
    expected = [(0.03 - 0.01, Place.FIRST), (0.019, Place.LAST)]  # the first is just under 0.02
    for price, place in expected:
        world.offer(str(price), price=price, mirrored=True)
        listing = Listing(str(price), "Will it?", world.clock.now(), price, None)
        assert queue.unseen(listing, world.fleet.settings).place == place
        assert dict(places(world))[listing.id] == place


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_reading_a_queue_takes_no_more_steps_as_settled_markets_pile_up(world, model):
    world.configure(model.entry()).offer("open")

    def steps_after_settling(markets):
        world.offer(*markets)
        for market in markets:
            world.propose(market, "YES")
        steps = []
        with world.ledger.read() as session:
            sqlite = session.connection().connection.driver_connection
            sqlite.set_progress_handler(lambda: steps.append(1), 1)
            found = queue.places(session, "general", world.clock.now(), world.fleet.settings)
            sqlite.set_progress_handler(None, 1)
        assert [candidate.id for candidate in found] == ["open"]
        return len(steps)

    few = steps_after_settling(["first"])
    assert steps_after_settling([f"later-{n}" for n in range(30)]) < few + 30
