"""Caps and pacing, with the whole engine running."""

import time
from collections import Counter
from threading import Lock

import pytest

from modelrank.ledger.tables import Call, Wakeup
from tests.support.fleet import Rig, add_strategies, until
from tests.support.models import completion, forecasting

pytestmark = pytest.mark.slow

EAGER = {"wakeup": {"review_hours": 0}, "strategies": {"per_market": 99}}
# A reply of 1,000 tokens is the longest allowed, and costs $0.05.
NICKEL = {"input_usd_per_million": 0, "output_usd_per_million": 50, "max_output_tokens": 1000}
UNPRICED = {"input_usd_per_million": None, "output_usd_per_million": None}


def long_reply(body):
    return completion(forecasting(70)(body), tokens=(500, 1000))


def statuses(world):
    return Counter(wakeup.status for wakeup in world.rows(Wakeup))


def charged(world):
    return sum(call.charged_usd for call in world.rows(Call))


def test_seventy_wakeups_on_two_workers_against_a_cap_that_covers_ten(any_user):
    with Rig(any_user, 70, markets=2, schedule="every 300d") as rig:
        rig.model.behaviour, world = long_reply, rig.world
        run = {"concurrency": 35, "head_start": 1}
        world.configure(rig.model.entry(**NICKEL), **EAGER, budget={"usd_per_day": 0.5}, run=run)
        workers = [rig.start("run", "--port", "0"), rig.start("run", "--once")]
        # `--once` may wake a strategy that the other worker has just woken.
        served = "waiting", "forecast"
        until(lambda: len({w.strategy for w in world.rows(Wakeup) if w.status in served}) == 70)
        workers[1].join()
        rig.stop(workers[0])
        assert "The budget ran out" in rig.output(workers[1])
        by_day = Counter(call.day for call in world.rows(Call))
        assert max(by_day.values()) == 10 and by_day.total() == len(rig.model.requests)
        assert {round(call.cost_usd, 9) for call in world.rows(Call)} == {0.05}
        any_user.run("audit")


def test_a_wakeup_waits_with_its_roll_and_a_raised_cap_works_at_once(world, driven, model):
    model.behaviour, pool = long_reply, [model.entry(name, **NICKEL) for name in "abc"]
    add_strategies(world.user, 6, "every 1h")
    tables = {**EAGER, "run": {"head_start": 1}}
    world.configure(*pool, **tables, budget={"usd_per_day": 0.1}).offer("a")
    driven.start().tick()
    driven.tick(minutes=1)
    assert statuses(world) == {"forecast": 2, "waiting": 4}
    rolls = [(w.id, w.model_id, w.roll) for w in world.rows(Wakeup)]
    world.user.configure(*pool, **tables, budget={"usd_per_day": 5}, die={"seed": 99})
    driven.reload()
    assert statuses(world) == {"forecast": 6}
    assert [(w.id, w.model_id, w.roll) for w in world.rows(Wakeup)] == rolls
    assert {(call.wakeup, call.model_id) for call in world.rows(Call)} == {r[:2] for r in rolls}


def test_spend_is_paced_over_the_day_and_shared_fairly(world, driven, model):
    model.behaviour = long_reply
    add_strategies(world.user, 4, "every 1h")
    world.configure(model.entry(**NICKEL), **EAGER, budget={"usd_per_day": 0.8}).offer("a")
    driven.start()
    for hour in range(1, 24):
        driven.tick(hours=1)
        driven.tick(seconds=1)
        assert charged(world) <= 0.8 * (0.1 + 0.9 * hour / 24) + 0.051
    calls = world.rows(Call)
    assert charged(world) == pytest.approx(0.8) and calls[-1].time.hour >= 20
    shares = Counter(call.strategy for call in calls)
    assert len(shares) == 4 and min(shares.values()) >= 3


def test_strategies_queue_for_the_only_model_when_its_cap_is_used(world, driven, model):
    model.behaviour = long_reply
    add_strategies(world.user, 4, "every 1h")
    world.configure(model.entry(**NICKEL, usd_per_day=0.05), **EAGER).offer("a")
    driven.start()
    for _ in range(6):
        driven.tick(seconds=1)
        driven.tick(seconds=3)
    assert statuses(world) == {"forecast": 1, "waiting": 3}
    for _ in range(3):
        driven.tick(days=1)
        driven.tick(seconds=3)
    assert {call.strategy for call in world.rows(Call)} == {f"s{n}" for n in range(4)}


def test_a_model_and_a_strategy_each_keep_to_their_own_cap(world, model):
    model.behaviour = long_reply
    add_strategies(world.user, 4, "every 1h")
    budget = {"usd_per_strategy_per_day": 0.05}
    world.configure(model.entry(**NICKEL, usd_per_day=0.15), **EAGER, budget=budget)
    world.offer("a", days=9999)
    assert "small's usd_per_day" in world.user.run("run", "--once").err
    assert len(model.requests) == 3
    world.configure(model.entry(**NICKEL), **EAGER, budget=budget)
    assert "budget.usd_per_strategy_per_day" in world.user.run("run", "--once").err
    assert Counter(call.strategy for call in world.rows(Call)) == {f"s{n}": 1 for n in range(4)}


def test_a_model_with_no_price_is_announced_and_counts_against_the_cap(world, model):
    model.behaviour = long_reply
    add_strategies(world.user, 8, "every 1h")
    entry = model.entry(**UNPRICED, max_output_tokens=1000)
    world.configure(entry, **EAGER, budget={"usd_per_day": 0.06}).offer("a", days=9999)
    assert "small has no known price" in world.user.run("run", "--once").err
    assert 0 < charged(world) <= 0.06 and statuses(world)["waiting"] >= 4
    assert {call.cost_usd for call in world.rows(Call)} == {None}


@pytest.mark.parametrize("run", [{"concurrency": 2}, {"calls_per_provider": {"openai": 2}}])
def test_no_more_calls_are_open_than_the_limit(world, model, run):
    lock, open_calls = Lock(), [0]

    def note(change):
        with lock:
            open_calls.append(open_calls[-1] + change)

    def answer(body):
        note(+1)
        until(lambda: max(open_calls) >= 2)
        time.sleep(0.3)
        note(-1)
        return forecasting(70)(body)

    model.behaviour = answer
    add_strategies(world.user, 6, "every 1h")
    world.configure(model.entry(), **EAGER, run=run).offer("a", days=9999)
    world.user.run("run", "--once")
    assert max(open_calls) == 2 and statuses(world) == {"forecast": 6}


def test_a_cap_below_the_longest_reply_still_buys_calls(world, model):
    add_strategies(world.user, 12, "every 1h")
    entry = model.entry(max_output_tokens=None)
    world.configure(entry, **EAGER, budget={"usd_per_day": 0.014}).offer("a", days=9999)
    assert "replies are held to 1,160 tokens" in world.user.run("run", "--once").err
    assert 0.007 <= charged(world) <= 0.014
    assert {body["max_tokens"] for body in model.bodies} == {1160}


def test_a_model_that_no_day_can_afford_holds_up_no_strategy(world, driven, model):
    pool = model.entry("cheap"), model.entry("expensive", **NICKEL)
    add_strategies(world.user, 6, "every 1h")
    world.configure(*pool, **EAGER, budget={"usd_per_day": 0}).offer("a")
    assert {world.wake(f"s{n}").status for n in range(6)} == {"waiting"}
    assert len({wakeup.model_id for wakeup in world.rows(Wakeup)}) == 2
    world.configure(*pool, **EAGER, budget={"usd_per_strategy_per_day": 0.04})
    driven.start().tick()
    failed = [wakeup for wakeup in world.rows(Wakeup) if wakeup.status == "failed"]
    assert failed and all("usd_per_strategy_per_day" in wakeup.error for wakeup in failed)
    driven.tick(hours=1)
    driven.tick(seconds=1)
    assert statuses(world).keys() == {"forecast", "failed"}
    assert statuses(world)["failed"] == len(failed)
    assert len({call.strategy for call in world.rows(Call)}) == 6
    assert {body["model"] for body in model.bodies} == {"cheap"}
