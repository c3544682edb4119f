"""What the operator hears of faults that only a real worker has."""

import pytest

from modelrank.agents import opening
from modelrank.operations.assessment.assess import assess
from tests.support.fleet import Rig

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_wakeup_that_breaks_off_is_told_until_one_ends(world, driven, model, monkeypatch):
    def concerns():
        with world.ledger.read() as session:
            return assess(session, world.fleet.settings, world.clock.now()).messages()

    world.configure(model.entry()).offer("a")
    driven.start()
    with monkeypatch.context() as patch:
        patch.setattr(opening, "_begin", lambda *_: 1 / 0)
        driven.tick()
        driven.tick(seconds=5)
    assert "broke off (ZeroDivisionError" in concerns()["failing"]

    world.pass_time(seconds=1)
    world.wake()
    assert "failing" not in concerns()


def test_the_webhook_hears_when_the_last_worker_is_stopped(user, serve, monkeypatch):
    hook = serve(lambda request: "ok")
    with Rig(user, 1, operations={"webhook_url_env": "HOOK_URL"}) as rig:
        environment = user.environment | {"HOOK_URL": hook.url}
        monkeypatch.setattr(type(user), "environment", environment)
        process = rig.start()
        rig.progress(1)
        rig.stop(process)
    assert "No worker is running" in hook.requests[-1].json["firing"]["workers"]
