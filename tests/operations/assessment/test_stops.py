"""Each way to stop a fleet, as the site, `status`, /healthz and the webhook tell it."""

from types import SimpleNamespace

import pytest
from sqlmodel import select

from modelrank.ledger.tables import Model, Strategy
from tests.support.models import failure, forecasting
from tests.support.watched import HOLD, budget_is_short, costs, on_sqlite


def answers(behaviour):
    return lambda fleet: setattr(fleet.model, "behaviour", behaviour)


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


@pytest.mark.slow
@on_sqlite
@pytest.mark.parametrize("name", WAYS)
def test_the_cause_and_its_remedy_are_told_everywhere_within_two_minutes(fleet, name):
    WAYS[name].act(fleet)
    fleet.run(120)
    fleet.all_say(*WAYS[name].told)
    if obstacle := WAYS[name].obstacle:
        funnel = fleet.funnel()
        assert obstacle in funnel.obstacle and "Its next turn" in funnel.outlook


@pytest.mark.slow
@on_sqlite
def test_sizing_that_refuses_every_stake_is_named(fleet):
    fleet.world.propose("a", "YES")
    fleet.configure(sizing={"min_edge": 0.9})
    fleet.world.offer(*(f"m{n}" for n in range(24)))
    fleet.run(300)  # for 200 forecasts, since a shorter run without an edge may be chance
    fleet.all_say("stakes", "edge under the minimum", "[sizing]", "ok")


def test_a_pool_with_no_model_is_named_when_no_worker_runs(world, model):
    world.configure(model.entry()).configure()
    assert "The pool has no model. Add [[models]]" in " ".join(world.user.run("status").out.split())


@pytest.mark.slow
@on_sqlite
def test_the_funnel_goes_by_the_pool_that_a_worker_keeps_when_the_file_has_none(fleet):
    def obstacle():
        (strategy,) = fleet.user.run("status", "--json").json["strategies"]
        return strategy["funnel"]["obstacle"]

    fleet.user.configure()
    fleet.run(30)
    assert obstacle() is None
    assert "It cannot wake" not in fleet.site.get("/strategies/general").text

    with fleet.world.ledger.write() as session:
        session.exec(select(Model)).one().paused = True
    assert obstacle() == "no model is usable"
