from itertools import count
from threading import Event

import pytest

from modelrank.config.clock import SystemClock
from modelrank.fleet.live.backlog import extra_wakeups
from modelrank.ledger.tables import Forecast, Wakeup
from modelrank.ledger.tables.panels import PanelAnswer, PanelSeat
from modelrank.router.die import roll
from tests.support.fleet import until
from tests.support.models import forecasting

ON = {"enabled": True}
WEEKLY = "---\ngeneralist: true\nschedule: 0 0 * * 0\n---\nForecast.\n"


def test_one_pass_waits_for_its_panels(world, model):
    world.clock = SystemClock()
    world.configure(*map(model.entry, "abc"), panels=ON).offer("m", days=5)
    world.user.run("run", "--once")
    assert len(world.rows(PanelAnswer)) == 3
    world.user.run("audit")


@pytest.mark.slow
def test_a_member_that_hangs_holds_up_no_wakeup_and_no_other_member(world, model, driven):
    freed = Event()

    def behave(body):
        if body["model"] == "slow":
            freed.wait(120)
        return forecasting(70)(body)

    model.behaviour = behave
    world.user.mandate("general", WEEKLY)
    pool = map(model.entry, ["a", "b", "slow"])
    seed = next(n for n in count() if max(roll(n, "general-1"), roll(n, "general-2")) < 0.5)
    tables = {"run": {"concurrency": 1}, "wakeup": {"group_size": 1}, "die": {"seed": seed}}
    world.configure(*pool, panels=ON, **tables).offer("m", "n", days=1)
    driven.start()

    def rows_after_a_tick():
        driven.tick(seconds=3, ignoring=["panel/3"])
        return len(world.rows(PanelAnswer))

    try:
        until(lambda: rows_after_a_tick() == 4, 60)
        assert len(world.rows(Forecast)) == len(world.rows(PanelSeat)) == 2
    finally:
        freed.set()
    until(lambda: rows_after_a_tick() == 6, 60)
    assert [wakeup.slot for wakeup in world.rows(Wakeup)] == ["extra-1", "extra-2"]


@pytest.mark.parametrize(
    ("markets", "days", "tables", "wanted"),
    [
        (8, 5, {}, False),
        (9, 5, {}, True),
        (1, 2, {}, True),
        (9, 2, {"panels": {"enabled": False}}, False),
        (9, 2, {"budget": {"usd_per_day": 0.0}}, False),
    ],
)
def test_extra_wakeups_are_for_what_the_schedule_cannot_hold(
    world, model, markets, days, tables, wanted
):
    world.user.mandate("general", WEEKLY)  # its next turn is in three days
    world.configure(model.entry(), **{"panels": ON} | tables)
    world.offer(*(f"m{n}" for n in range(markets)), days=days)
    with world.ledger.read() as session:
        assert extra_wakeups(session, world.fleet) == ({"general": "extra-1"} if wanted else {})
