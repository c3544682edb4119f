"""A fleet is green only once it has done its work, and a healthy one stays so."""

import random
from datetime import timedelta

import pytest

from modelrank.ledger.tables import Wakeup
from modelrank.ledger.tables.timetable import Turn
from tests.support.models import failure, forecasting
from tests.support.watched import HOLD, OFTEN, on_sqlite


def test_green_needs_work_that_was_done(user, model):
    found = user.configure(model.entry()).run("status", "--json").json
    assert found["state"] == "idle" and found["concerns"] == {}


@pytest.mark.slow
@on_sqlite
def test_a_healthy_fleet_raises_nothing_in_thirty_days(fleet):
    """Its models sometimes fail or hold, and its markets close and are paid."""
    dice = random.Random(0)
    view = forecasting(lambda *_: dice.randint(10, 90))
    moods = view, lambda body: HOLD, lambda body: failure(503)
    fleet.model.behaviour = lambda body: dice.choices(moods, (88, 10, 2))[0](body)
    fleet.user.mandate("general", OFTEN.replace("10s", "12h"))
    pool = (fleet.model.entry(name, attempts=1) for name in ("small", "big"))
    fleet.configure(*pool, wakeup={}, panels={"enabled": True})
    fleet.run(10)
    fleet.world.propose("a", "YES")
    for day in range(30):
        fleet.world.offer(f"m{day}", days=3)
        if day >= 3:
            fleet.world.propose(f"m{day - 3}", dice.choice(["YES", "NO"]))
        for _ in range(2):
            (turn,) = (x for x in fleet.world.rows(Turn) if x.task == "wakeup/general")
            fleet.leap((turn.due_at - fleet.world.clock.now()) / timedelta(hours=1))
            assert fleet.found().state == "working", fleet.found().concerns
    assert not fleet.hook.requests and len(fleet.world.rows(Wakeup)) >= 30
