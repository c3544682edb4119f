from datetime import UTC, datetime

import pytest

from modelrank.operations.funnel import Drop, read_funnel
from tests.support.models import failure, forecasting


def funnel(world, strategy="general"):
    with world.ledger.read() as session:
        return read_funnel(session, world.fleet.settings, world.clock.now(), strategy)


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
        Drop("forecast", "waiting for its first review", 1),
        Drop("edge", "edge under the minimum", 1),
        Drop("filled", "price outside the opening band", 1),
    ]


@pytest.mark.slow
def test_every_market_is_counted_however_many_wakeups_ago_or_while_it_is_open(world, model):
    world.configure(model.entry(), wakeup={"group_size": 1})
    world.offer(*(f"traded{n}" for n in range(3)))
    for _ in range(3):
        world.wake()
    world.offer(*(f"agreed{n}" for n in range(41)), price=0.7)
    while world.wake():
        pass
    world.propose("traded0", "YES")
    world.pay()
    assert (funnel(world).forecast, funnel(world).filled) == (44, 3)

    world.pass_time(days=14)

    found = funnel(world)
    assert (found.seen, found.forecast, found.filled) == (43, 43, 2)
    assert found.outlook == "43 markets are due for review."


def test_a_market_that_fits_but_went_to_a_rival_names_the_rival(world, model, site):
    world.user.mandate("general")
    world.user.mandate("oil", "---\nkeywords: oil\n---\nFuel.\n")
    world.user.mandate("brent", "---\nkeywords: [oil, brent, crude]\n---\nFuel.\n")
    world.configure(model.entry()).offer("brent crude oil up", "brent crude oil down", "rain")

    assert funnel(world, "oil").drops == [
        Drop("matched", "went to brent", 2),
        Drop("matched", "outside the mandate", 1),
    ]
    assert Drop("matched", "went to a specialist, or another generalist", 2) in funnel(world).drops
    assert "Went to brent: 2" in site(world.user).get("/strategies/oil").text

    (world.user.path / "strategies/brent.md").unlink()
    world.configure(model.entry()).offer("snow")
    assert Drop("matched", "outside the mandate", 2) == funnel(world, "oil").drops[0]
    assert funnel(world, "oil").matched == 2


@pytest.mark.slow
def test_it_says_that_wakeups_now_fail_whatever_was_filled_before(world, model):
    world.clock.time = datetime.now(UTC)
    world.configure(model.entry(attempts=1), wakeup={"review_hours": 0}).offer("a", "b")
    world.wake()
    model.behaviour = lambda body: failure(400, "too long")
    for _ in range(3):
        world.pass_time(seconds=1)
        world.wake()

    assert funnel(world).filled == 2
    assert "general: Its last 3 wakeups failed" in world.user.run("status", "--strategies").out
    (row,) = world.user.run("status", "--json").json["strategies"]
    assert "too long" in row["funnel"]["trouble"]

    model.behaviour = forecasting(70)
    world.pass_time(seconds=1)
    world.wake()
    assert funnel(world).trouble is None


def test_the_page_shows_the_file_in_force_after_an_edit_that_keeps_the_version(world, model, site):
    world.configure(model.entry()).offer("a")
    edited = "---\ngeneralist: true\nschedule: every 17m\nenabled: false\n---\n"
    world.user.mandate("general", f"{edited}Forecast whatever comes.\n")
    world.configure(model.entry())

    page = site(world.user).get("/strategies/general").text

    assert "schedule: every 17m" in page and "It cannot wake: the strategy is disabled" in page
