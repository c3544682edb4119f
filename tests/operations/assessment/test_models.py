"""A model that is paid and gives nothing usable is named, and sits out."""

import pytest

from modelrank.ledger.tables import Wakeup
from tests.support.models import forecasting
from tests.support.watched import HOLD, on_sqlite


@pytest.mark.slow
def test_a_paid_model_that_fails_after_a_good_day_sits_out_ever_longer(fleet):
    fleet.model.behaviour = lambda body: "No idea."
    fleet.run(270)
    fleet.all_say("models", "No model is usable", "resume --model", "stalled")
    assert "failed in its last 5 wakeups" in fleet.page()

    def failed():
        return sum(wakeup.status == "failed" for wakeup in fleet.world.rows(Wakeup))

    assert failed() == 5
    for hours, failures in ((0.5, 5), (0.5, 6), (1.5, 6), (0.5, 7)):
        fleet.leap(hours)
        assert failed() == failures

    fleet.model.behaviour = forecasting(70)
    fleet.user.run("resume", "--model", "small")
    fleet.run(10)
    assert fleet.found().stalled is None and fleet.found().status.models[0].state == "ready"


@pytest.mark.slow
@on_sqlite
@pytest.mark.parametrize("behaviour", [lambda body: HOLD, forecasting(50)], ids=["hold", "50%"])
def test_a_paid_model_that_never_takes_a_view_sits_out(fleet, behaviour):
    before = len(fleet.model.requests)
    fleet.model.behaviour = behaviour
    fleet.run(250)
    assert len(fleet.model.requests) - before == 20
    assert fleet.found().status.models[0].state == "sitting out"
