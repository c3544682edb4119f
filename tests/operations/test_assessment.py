"""Each way to stop a fleet, as the site, `status`, /healthz and the webhook tell it."""

import html
import random
import re
from datetime import timedelta
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from modelrank.cli import controls, status
from modelrank.config import logs
from modelrank.fleet.live import engine
from modelrank.ledger.tables import Call, Strategy, Wakeup
from modelrank.ledger.tables.timetable import Turn
from modelrank.operations import alerts
from modelrank.operations.assessment.assess import assess
from modelrank.operations.funnel import read_funnel
from modelrank.operations.watchdog import Watchdog
from modelrank.web import server
from modelrank.web.context import Site
from tests.support.inline import InlineWorker
from tests.support.models import completion, failure, forecasting
from tests.support.server import Response

OFTEN = "---\ngeneralist: true\nschedule: every 10s\n---\nForecast whatever comes.\n"
HOLD = '{"hold": true, "notes": ""}'


class Watched:
    """A fleet that has begun well, with a site and a webhook."""

    def __init__(self, world, model, hook):
        self.world, self.user, self.model, self.hook = world, world.user, model, hook
        world.pass_time(hours=6)
        self.user.mandate("general", OFTEN)
        self.configure()
        world.offer("a")
        self.worker = InlineWorker(self.user.home, world.ledger, world.clock, [alerts.jobs])
        self.watchdog = Watchdog(self.user.home, world.clock)

    def configure(self, *models, **tables):
        usual = {"operations": {"webhook_url_env": "HOOK_URL"}, "wakeup": {"review_hours": 0}}
        self.world.configure(*models or [self.model.entry(attempts=1)], **usual | tables)

    def run(self, seconds=120, step=10):
        for _ in range(seconds // step):
            self.world.pass_time(seconds=step)
            self.worker.tick()

    def leap(self, hours):
        """After a gap, wakeups wait a tick for fresh prices."""
        self.world.pass_time(hours=hours)
        self.run(2, step=1)

    def lie_dead(self, seconds=120):
        for _ in range(seconds // 10):
            self.world.pass_time(seconds=10)
            self.watchdog.look()

    def found(self):
        with self.world.ledger.read() as session:
            return assess(session, self.world.fleet.settings, self.world.clock.now())

    def funnel(self):
        with self.world.ledger.read() as session:
            return read_funnel(
                session, self.world.fleet.settings, self.world.clock.now(), "general"
            )

    def page(self):
        return html.unescape(re.sub(r"</?(code|strong)>", "", self.site.get("/fleet").text))

    def firing(self):
        told = {}
        for request in self.hook.requests:
            told = {k: v for k, v in told.items() if k not in request.json["resolved"]}
            told |= request.json["firing"]
        return told

    def all_say(self, key, cause, remedy, health):
        printed = self.user.run("status").out
        for text in (self.page(), printed, self.firing()[key]):
            assert cause in text and remedy in text
            assert "Nothing needs attention" not in text and "doing its work" not in text
        reply = self.site.get("/healthz")
        assert reply.json()["status"] == health
        assert reply.status_code == (503 if health == "stalled" else 200)
        families = text_string_to_metric_families(self.site.get("/metrics").text)
        gauges = {x.name: x.samples[0].value for x in families if x.samples}
        assert gauges["modelrank_concerns"] >= 1
        assert gauges["modelrank_trading"] == (health == "ok")


@pytest.fixture
def fleet(world, model, serve, monkeypatch):
    hook = serve(lambda request: "ok")
    monkeypatch.setenv("HOOK_URL", hook.url)
    for module in (status, controls):
        monkeypatch.setattr(module, "SystemClock", lambda: world.clock)
    monkeypatch.setattr(engine, "forget_finished", lambda: None)  # no DBOS runs here
    made = Watched(world, model, hook)
    made.run(20)
    assert made.found().state == "working" and not hook.requests
    served = Site(world.user.home, world.ledger, world.clock)
    with server.serve(served, "127.0.0.1", 0) as url, httpx.Client(base_url=url, timeout=60) as c:
        made.site = c
        yield made


on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def answers(behaviour):
    return lambda fleet: setattr(fleet.model, "behaviour", behaviour)


def costs(fleet, usd):
    fleet.model.behaviour = lambda body: completion(forecasting(70)(body), usage={"cost": usd})


def budget_is_short(fleet):
    """$0.32 is left, and $0.33 is needed."""
    spent = sum(call.charged_usd for call in fleet.world.rows(Call))
    fleet.configure(budget={"usd_per_day": spent + 0.65}, run={"head_start": 1})
    costs(fleet, 0.33)


def strategy_is_capped(fleet):
    fleet.configure(budget={"usd_per_strategy_per_day": 0.5})
    costs(fleet, 0.33)


def model_is_capped(fleet):
    fleet.configure(fleet.model.entry(usd_per_day=0.5), run={"head_start": 1})
    costs(fleet, 0.33)


def ahead_of_pace(fleet):
    fleet.configure(budget={"usd_per_day": 1})
    costs(fleet, 0.4)


def out_of_cash(fleet):
    with fleet.world.ledger.write() as session:
        session.get_one(Strategy, "general").cash = 0


def prices_grow_old(fleet):
    fleet.world.propose("a", "YES")
    fleet.configure(exchange={"max_price_age_minutes": 1})
    fleet.world.offer("mirror", mirrored=True)


def band_is_too_narrow(fleet):
    fleet.world.propose("a", "YES")
    fleet.configure(sizing={"min_open_price": 0.3})
    fleet.world.offer("b", price=0.2)


def nothing_matches(fleet):
    fleet.world.propose("a", "YES")
    fleet.user.mandate("general", "---\nkeywords: oil\n---\nFuel.\n")
    fleet.run(10)
    fleet.configure()
    fleet.world.offer("rain")


def way(act, key, cause, remedy, health, obstacle=None):
    return SimpleNamespace(act=act, told=(key, cause, remedy, health), obstacle=obstacle)


def typing(*words):
    return lambda fleet: fleet.user.run(*words)


WAYS = {
    "paused": way(
        typing("pause"), "paused", "The fleet is paused", "modelrank resume", "paused", "is paused"
    ),
    "every strategy paused": way(
        typing("pause", "--strategy", "general"),
        *("strategies", "Every strategy is paused", "resume --strategy general", "stalled"),
        obstacle="the strategy is paused",
    ),
    "every strategy disabled": way(
        lambda fleet: fleet.configure(strategies={"disabled": ["general"]}),
        *("strategies", "No strategy is enabled", "modelrank strategy list", "stalled"),
    ),
    "every model paused": way(
        typing("pause", "--model", "small"),
        *("models", "Every model is paused", "resume --model small", "stalled"),
        obstacle="no model is usable",
    ),
    "pool emptied under a worker": way(
        lambda fleet: fleet.user.configure(operations={"webhook_url_env": "HOOK_URL"}),
        *("settings", "The pool has no models", "add [[models]]", "ok"),
    ),
    "key refused": way(
        answers(lambda body: failure(401, "bad key")),
        *("model:small", "bad key", "resume --model small", "stalled"),
        obstacle="no model is usable",
    ),
    "provider down": way(
        answers(lambda body: failure(500, "down")),
        *("models", "No model is usable", "modelrank doctor", "stalled"),
    ),
    "always holds": way(
        answers(lambda body: HOLD), "model:small", "it held in its last", "pause --model", "stalled"
    ),
    "always says 50%": way(
        answers(forecasting(50)), "model:small", "said 50% of every", "pause --model", "stalled"
    ),
    "no call fits the cap": way(
        lambda fleet: fleet.configure(budget={"usd_per_day": 0.0001}),
        *("model:small", "may cost more than budget.usd_per_day", "Raise that", "stalled"),
    ),
    "budget": way(
        budget_is_short,
        *("budget", "the next call may cost $0.3300", "Raise budget.usd_per_day", "waiting"),
        obstacle="budget cannot pay for the next call until 2026-01-02 00:00",
    ),
    "strategy's cap": way(
        strategy_is_capped,
        *("cap:strategy", "1 wakeup waits: general", "usd_per_strategy_per_day", "waiting"),
        obstacle="the cap on each strategy's spend",
    ),
    "model's cap": way(
        model_is_capped, "cap:model", "A model's own cap", "small's usd_per_day", "waiting"
    ),
    "pace": way(
        ahead_of_pace, "pace", "ahead of the day's pace", "run.head_start", "waiting", "day's pace"
    ),
    "no market": way(
        lambda fleet: fleet.world.propose("a", "YES"),
        *("markets", "No market is open. Every mirror is off", "markets import", "stalled"),
    ),
    "old prices": way(prices_grow_old, "markets", "price is too old", "markets import", "stalled"),
    "no match": way(nothing_matches, "markets", "reaches a strategy", "A generalist", "stalled"),
    "band": way(band_is_too_narrow, "markets", "outside the band", "min_open_price", "stalled"),
    "no cash": way(out_of_cash, "cash", "out of cash: general", "pause --strategy", "ok"),
    "faulty mandate": way(
        lambda fleet: fleet.user.mandate("general", "---\nschedule: soon\n---\nText.\n"),
        *("mandates", "general.md", "modelrank strategy check", "ok"),
    ),
}


@on_sqlite
@pytest.mark.parametrize("name", WAYS)
def test_the_cause_and_its_remedy_are_told_everywhere_within_two_minutes(fleet, name):
    WAYS[name].act(fleet)
    fleet.run(120)
    fleet.all_say(*WAYS[name].told)
    if obstacle := WAYS[name].obstacle:
        funnel = fleet.funnel()
        assert obstacle in funnel.obstacle and "Its next turn" in funnel.outlook


def test_a_raised_cap_ends_the_concern_and_the_funnels_wait(fleet):
    budget_is_short(fleet)
    fleet.run(40)
    fleet.world.offer("b")
    assert "budget" in fleet.firing()
    (drop,) = fleet.funnel().drops
    assert drop.reason.startswith("the day's budget cannot pay")

    fleet.configure(budget={"usd_per_day": 100})
    fleet.run(40)

    assert fleet.firing() == {} and "doing its work" in fleet.page()


@on_sqlite
def test_a_call_that_only_its_prompt_puts_over_the_cap_is_told(fleet):
    dear_to_read = fleet.model.entry(input_usd_per_million=100, max_output_tokens=1000)
    fleet.user.mandate("general", OFTEN + "Think again. " * 300)
    fleet.configure(dear_to_read, budget={"usd_per_day": 0.6}, run={"head_start": 1})
    costs(fleet, 0.09)
    fleet.run(120)
    assert 0.6 - fleet.found().status.budget.spent_usd > 0.09
    fleet.all_say("budget", "cannot pay for the next call", "budget.usd_per_day", "waiting")


@on_sqlite
def test_a_short_wait_for_the_pace_is_shown_but_raises_nothing(fleet):
    fleet.user.mandate("general", OFTEN.replace("10s", "6h"))
    fleet.configure(budget={"usd_per_day": 1})
    costs(fleet, 0.33)
    for _ in range(2):
        fleet.world.pass_time(seconds=1)
        fleet.worker.loader.refresh()
        fleet.run(10)
        fleet.worker.engine.start("wakeup/general", None, turn="")
    fleet.run(40)
    assert "The day's pace holds wakeups back" in fleet.page()
    assert [note.key for note in fleet.found().notes] == ["pace"] and not fleet.hook.requests


@on_sqlite
def test_refused_settings_are_told_until_they_are_mended(fleet):
    fleet.user.write("modelrank.toml", "budget = {usd_per_day = 'lots'}\n")
    fleet.run(40)
    for text in (fleet.page(), fleet.firing()["settings"], fleet.user.attempt("status").err):
        assert "settings have a fault" in text and "usd_per_day" in text
    fleet.configure()
    fleet.run(40)
    assert fleet.firing() == {}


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


@on_sqlite
@pytest.mark.parametrize("behaviour", [lambda body: HOLD, forecasting(50)], ids=["hold", "50%"])
def test_a_paid_model_that_never_takes_a_view_sits_out(fleet, behaviour):
    before = len(fleet.model.requests)
    fleet.model.behaviour = behaviour
    fleet.run(250)
    assert len(fleet.model.requests) - before == 20
    assert fleet.found().status.models[0].state == "sitting out"


@on_sqlite
def test_sizing_that_refuses_every_stake_is_named(fleet):
    fleet.world.propose("a", "YES")
    fleet.configure(sizing={"min_edge": 0.9})
    fleet.world.offer(*(f"m{n}" for n in range(24)))
    fleet.run(300)  # for 200 forecasts, since a shorter run without an edge may be chance
    fleet.all_say("stakes", "edge under the minimum", "[sizing]", "ok")


def test_a_killed_worker_is_told_by_the_watchdog_once_and_its_return_too(fleet):
    fleet.lie_dead(120)
    fleet.all_say("workers", "here-1 has been silent since", "modelrank run", "stalled")
    assert "dead or frozen" in fleet.page() and len(fleet.hook.requests) == 1
    assert fleet.funnel().obstacle == "no worker is running"
    fleet.run(40)
    assert fleet.firing() == {}


@on_sqlite
def test_a_worker_whose_heart_beats_while_nothing_ticks_is_stuck(fleet):
    for _ in range(12):
        fleet.worker.beat()
        fleet.lie_dead(10)
    fleet.all_say("stuck", "The worker is stuck", "modelrank run", "stalled")


@on_sqlite
def test_a_dead_worker_is_told_while_another_goes_on(fleet):
    world = fleet.world
    InlineWorker(fleet.user.home, world.ledger, world.clock, name="there-1").beat()
    fleet.run(120)
    fleet.all_say("worker:there-1", "there-1 has been silent", "modelrank run", "ok")


@on_sqlite
def test_turns_that_pass_without_a_wakeup_are_told_whatever_the_cause(fleet, monkeypatch):
    monkeypatch.setattr("tests.support.inline.wake", lambda *_: None)
    fleet.world.offer("b")
    fleet.run(120)
    fleet.all_say("missed", "waited two turns for general", "run --once", "ok")


@on_sqlite
def test_a_ledger_that_is_gone_is_told_once(fleet):
    fleet.user.home.ledger_file.rename(fleet.user.path / "elsewhere.db")
    fleet.lie_dead(30)
    (request,) = fleet.hook.requests
    assert "the ledger cannot be read" in request.json["firing"]["ledger"]


@on_sqlite
def test_a_reload_logs_what_it_changed(fleet, monkeypatch):
    pool = fleet.model.entry(attempts=1, usd_per_day=2), fleet.model.entry("big")
    fleet.configure(*pool, budget={"usd_per_day": 77})
    events = []
    monkeypatch.setattr(logs, "sinks", [events.append])
    fleet.run(10)
    (changes,) = (event["changes"] for event in events if event["event"] == "reloaded")
    assert "models.big added" in changes and "models.small.usd_per_day from None to 2" in changes
    assert re.search(r"budget.usd_per_day from [\d.]+ to 77", changes)


@on_sqlite
def test_an_open_page_notices_a_frozen_process(fleet, page):
    page.clock.install()
    page.goto(str(fleet.site.base_url.join("/fleet")))
    expect(page.get_by_text("The fleet is doing its work")).to_be_visible()
    page.route("**/fleet", lambda route: None)  # it takes the request, and never answers
    page.clock.fast_forward(16_000)
    page.clock.fast_forward(11_000)
    expect(page.get_by_text("stopped or is frozen")).to_be_visible()
    expect(page.get_by_text("The fleet is doing its work")).to_have_count(0)


def test_a_pool_with_no_model_is_named_when_no_worker_runs(world, model):
    world.configure(model.entry()).configure()
    assert "The pool has no model. Add [[models]]" in " ".join(world.user.run("status").out.split())


def test_green_needs_work_that_was_done(user, model):
    found = user.configure(model.entry()).run("status", "--json").json
    assert found["state"] == "idle" and found["concerns"] == {}


def test_status_warns_a_home_that_reads_kalshi_by_default(user, serve):
    kalshi = {"url": serve(lambda request: Response(status=404)).url}
    warned = user.configure(mirrors={"kalshi": kalshi}).run("status").out
    assert "Warning: Kalshi is mirrored by default" in warned
    chosen = user.configure(mirrors={"kalshi": kalshi | {"enabled": True}})
    assert "Kalshi" not in chosen.run("status").out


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
