from math import ceil

import numpy as np
import pytest

from benchmarks.pick import MARKETS, NOISE, USD, read_daily, true_skills
from modelrank.agents import panels
from modelrank.config.clock import SystemClock
from modelrank.operations.plan import make_plan
from modelrank.stats.planning import markets_for_a_reliable_pick
from tests.support.models import forecasting
from tests.support.world import World

ON = {"enabled": True}


def priced(**usd):
    return [
        {"name": name, "model": f"openai/{name}"}
        | {"input_usd_per_million": price, "output_usd_per_million": price}
        for name, price in usd.items()
    ]


def plan(user, *options):
    return user.run("plan", "--json", *options).json


def test_with_money_to_spare_the_day_follows_from_the_open_markets(user):
    world = World(user)
    world.clock = SystemClock()
    with world.ledger:
        world.configure(*priced(a=0.1, b=0.2), panels=ON)
        for day in range(10):
            world.offer(*(f"m{day}-{n}" for n in range(20)), days=day + 0.5)
        world.offer("sure", price=0.99, days=1)
    found = plan(user)
    assert (found["markets_a_day"], found["share_reached"], found["limit"]) == (20, 1, "markets")
    # Ten days' wait, and 14 × 0.155² / 20 / 0.012².
    assert found["verdict_day"] == 127
    assert plan(user, "--edge", 0.024)["verdict_day"] == 40
    assert found["usd_a_day"] == pytest.approx(sum(x["usd_a_day"] for x in found["models"]))
    said = user.run("plan").out
    assert "by about day 127" in said
    # Twenty markets close a day, and are scored the day after. A pick needs 50, and here 89.
    assert [found["pick"][name]["days"] for name in ("first", "reliable")] == [4, 6]
    assert said.startswith("A first pick: in about 4 days, for $")
    assert found["held_back_by"] is found["higher_cap"] is None


@pytest.mark.parametrize(
    ("own", "share", "setting"),
    [
        ({}, 0.1, "panels.budget_share"),
        ({}, 0.9, "budget.usd_per_day"),
        ({"usd_per_day": 0.5}, 0.5, "usd_per_day of b"),
    ],
)
def test_it_names_the_setting_that_holds_the_pick_back(user, own, share, setting):
    cheap, expensive = priced(a=1, b=200)
    user.configure(cheap, expensive | own, panels=ON | {"budget_share": share})
    assert plan(user)["held_back_by"] == setting
    assert f"Raise {setting}: " in user.run("plan").out


def test_it_shows_what_a_higher_cap_for_a_week_would_buy(user):
    found = plan(user.configure(*priced(a=1, b=1000), panels=ON))
    usual, higher = found["pick"]["reliable"], found["higher_cap"]["reliable"]
    assert found["pick"]["first"]["days"] < usual["days"] > higher["days"] > 7
    assert usual["usd"] <= 5 * usual["days"] and higher["usd"] <= 5 * higher["days"] + 7 * 10
    assert higher["usd"] / higher["days"] > usual["usd"] / usual["days"]
    assert "With a cap of $15.00 for the next 7 days:" in user.run("plan").out


@pytest.mark.slow
def test_the_markets_that_it_asks_for_give_the_loss_that_it_promises():
    rng = np.random.default_rng(0)
    losses = read_daily(true_skills(500, rng, 0.001), USD, rng).loss.mean(axis=1)
    markets = markets_for_a_reliable_pick(len(USD)) * (NOISE / 0.155) ** 2
    assert losses[np.searchsorted(MARKETS, markets)] == pytest.approx(0.002, abs=0.0004)


@pytest.mark.parametrize(
    ("pool", "limit"),
    [
        (priced(a=1), "pool"),
        (priced(a=1, b=100), "money"),
        (priced(a=50, b=50, c=50, d=50, e=50), "pool"),
    ],
)
def test_it_names_the_limit_and_keeps_to_the_cap(user, pool, limit):
    found = plan(user.configure(*pool, panels=ON), "--markets-a-day", 200)
    assert found["limit"] == limit
    assert 0 < found["usd_a_day"] <= 5 + 1e-9 and found["panel_usd_a_day"] <= 2.5
    assert "limit" in user.run("plan", "--markets-a-day", 200).out


def test_without_panels_the_schedule_limits_the_markets_reached(user):
    found = plan(user.configure(*priced(a=1, b=1)), "--markets-a-day", 64)
    assert (found["share_reached"], found["verdict_day"], found["limit"]) == (0.5, None, "panels")
    said = " ".join(user.run("plan").out.split())
    assert "enabled = true under [panels]" in said and "markets sync" in said


@pytest.mark.parametrize("option", ["--edge", "--markets-a-day"])
@pytest.mark.parametrize("value", ["0", "nan"])
def test_a_senseless_option_is_refused(user, option, value):
    assert f"{option} must be" in user.configure(*priced(a=1)).attempt("plan", option, value).err


@pytest.mark.slow
def test_live_panels_reach_the_board_and_then_give_the_plan_their_own_noise(world, model):
    views = {"a": 70, "b": 60}
    model.behaviour = lambda body: forecasting(views[body["model"]])(body)
    world.configure(*map(model.entry, views), panels=ON, wakeup={"group_size": 25})

    def play(numbers):
        world.offer(*(f"m{n}" for n in numbers), days=1)
        world.wake()
        world.wake()
        world.pass_time(minutes=1)
        panels.ask_all(world.fleet)
        world.pass_time(days=1)
        for n in numbers:
            world.propose(f"m{n}", "YES" if n % 4 else "NO")
        world.pay()
        with world.ledger.read() as session:
            return make_plan(session, world.fleet, markets_a_day=10)

    short = play(range(50))
    assert not short.noise_is_measured
    assert short.pick.first.days == 0 < short.pick.reliable.days
    assert short.verdict_day == ceil(10 + 14 * 0.155**2 / 10 / 0.012**2)
    long = play(range(50, 100))
    # A less B is 0.07 on YES and -0.13 on NO. At even prices, that swing gives a deviation of 0.1.
    assert long.noise_is_measured and long.days_so_far >= 2
    assert long.verdict_day == ceil(10 + 14 * 0.1**2 / 10 / 0.012**2)

    rows = world.user.run("board", "--json").json["forecasters"]["models"]
    assert [(x["model"], x["markets"]) for x in rows] == [("a", 100), ("b", 100)]
    assert [x["skill"] for x in rows] == pytest.approx([0.06, 0.04])
    pair = world.user.run("versus", "a", "b", "--json").json
    assert pair["skill"]["margin"] == pytest.approx(3.114 * 0.1 / 10, rel=1e-3)
    assert pair["paper_per_usd"]["difference"] > 0
    assert "taken from this record" in world.user.run("plan", "--markets-a-day", 10).out
