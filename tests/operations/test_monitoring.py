"""/healthz, /metrics and the webhook."""

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from modelrank.config.errors import ModelRankError
from modelrank.ledger import health
from modelrank.ledger.tables import Health
from modelrank.operations import alerts
from modelrank.operations.controls import note_resumed
from modelrank.web.server import serving
from tests.support.home import sighting
from tests.support.models import failure, forecasting
from tests.support.server import Response

ALERTING = {"webhook_url_env": "HOOK_URL"}


@pytest.fixture
def site(world):
    served = serving(world.user.home, port=0, clock=world.clock)
    with served as url, httpx.Client(base_url=url, timeout=60) as c:
        yield c


def state(site):
    reply = site.get("/healthz")
    assert reply.status_code == (503 if reply.json()["status"] == "stalled" else 200)
    return reply.json()["reason"] or reply.json()["status"]


def gauges(site):
    families = text_string_to_metric_families(site.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {(s.name.removeprefix("modelrank_"), *s.labels.values()): s.value for s in samples}


@pytest.mark.slow
def test_a_fresh_ledger_and_a_replay_are_healthy_without_a_worker(world, site):
    assert state(site) == "ok" and gauges(site)["healthy",] == 1
    world.user.configure().run("replay", world.user.tape([sighting(model="m", probability=0.7)]))
    world.pass_time(days=400)
    assert state(site) == "ok" and gauges(site)["healthy",] == 1


@pytest.mark.slow
@pytest.mark.parametrize(("status", "wakeups"), [(400, 3), (401, 1)])
def test_health_fails_while_every_wakeup_does(world, site, model, status, wakeups):
    model.behaviour = lambda body: failure(status, "private detail")
    world.configure(model.entry(attempts=1))
    for number in range(wakeups):
        world.offer(f"m{number}")
        world.wake()
    assert state(site) == "No model is usable." and gauges(site)["healthy",] == 0

    model.behaviour = forecasting(70)
    world.pass_time(hours=1)
    world.wake()
    assert state(site) == "ok"


def test_two_idle_days_are_a_stall_unless_they_were_a_pause(world, site, model):
    world.configure(model.entry()).offer("a")
    world.wake()
    world.pass_time(hours=49)
    assert state(site).startswith("No strategy has made a forecast")
    world.user.run("pause")
    assert state(site) == "paused"
    world.user.run("resume")
    with world.ledger.write() as session:
        note_resumed(session, world.clock.now())
    assert state(site) == "ok"


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_health_fails_while_the_database_is_down(world, site, postgres):
    postgres.stop()
    try:
        assert site.get("/healthz").status_code == 503
    finally:
        postgres.start()
    assert state(site) == "ok"


def test_metrics_count_the_work_and_leave_out_what_is_unknown(world, site, model):
    name = 'odd "name"\\'
    world.configure(model.entry(name=name, model="openai/small")).offer("a", "b")
    world.wake()
    with world.ledger.write() as session:
        health.report(session, "source", "feed intranet", world.clock.now(), error="down")

    found = gauges(site)

    assert found["wakeups_24h", "forecast"] == 1 and found["wakeups_24h", "failed"] == 0
    assert found["bets_24h",] == 2
    assert found["spent_usd",] == found["model_spent_usd", name] == pytest.approx(0.0014)
    assert found["source_failing", "feed intranet"] == found["concerns",] == 1
    assert ("source_age_seconds", "feed intranet") not in found
    world.configure(site={"public": True})
    assert "intranet" not in site.get("/metrics").text


def test_a_concern_is_told_once_when_it_begins_and_once_when_it_ends(
    world, model, serve, monkeypatch
):
    hook = serve(lambda request: Response(status=500))
    monkeypatch.setenv("HOOK_URL", f"{hook.url}/secret-path")
    model.behaviour = lambda body: failure(401, "<!channel> bad key")
    world.configure(model.entry(), operations=ALERTING).offer("a")

    def check():
        alerts.send_changes(world.fleet)

    check()
    assert not hook.requests
    world.wake()
    with pytest.raises(ModelRankError, match="did not take the alert: HTTP 500"):
        check()
    hook.handle = lambda request: "ok"
    check()
    check()
    world.user.run("resume")
    check()

    _, began, ended = (request.json for request in hook.requests)
    assert list(began["firing"]) == list(ended["resolved"]) == ["stalled", "models", "model:small"]
    assert "&lt;!channel&gt; bad key" in began["text"] and not ended["firing"]


@pytest.mark.slow
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_run_sends_alerts_and_never_records_the_webhooks_address(
    world, model, serve, monkeypatch
):
    hook = serve(lambda request: Response(status=404))
    monkeypatch.setenv("HOOK_URL", f"{hook.url}/secret-path")
    world.configure(model.entry(), operations=ALERTING).offer("long closed")

    ran = world.user.run("run", "--once")

    assert "long closed" in hook.requests[0].json["firing"]["overdue"]
    kept = ran.err + world.user.run("logs", "--json").out + repr(world.rows(Health))
    assert "HTTP 404" in kept and "secret-path" not in kept
