"""The exports and the method page are enough to work out every figure of `board --json`."""

import json
import random
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import pytest

from modelrank.agents.rules import rules_of
from modelrank.leaderboard import snapshots
from modelrank.ledger.tables import Window
from tests.support.contest import contest
from tests.support.home import GENERALIST, ROOT, sighting
from tests.support.models import completion, failure, forecasting, price_of
from tests.support.reader import Reader

METHOD = files("modelrank.leaderboard").joinpath("method.md").read_text(encoding="utf-8")
MIN_GROUPS = 4
EDGES = {"seer": 35, "fool": -35, "dice": 0, "unpriced": 10, "home": 5, "gone": -10}
ALGORITHM = """
from modelrank.strategies.algorithm import Algorithm


class Sceptic(Algorithm):
    def wants(self, market):
        return True

    def forecast(self, situation):
        return {market.id: 0.3 for market in situation.markets}
"""


def behaviour(rng):
    """A market's name tells how it will end, and each model leans on that by its edge."""

    def percent(market, model):
        lean = EDGES[model] * (1 if "yes" in market["question"] else -1)
        return min(max(round(price_of(market) + lean + rng.gauss(0, 12)), 0), 100)

    def answer(body):
        luck, valid = rng.random(), forecasting(percent)(body)
        if luck < 0.06:
            return failure(400)
        if luck < 0.16:
            return "No idea."
        if luck < 0.24:
            return json.dumps(json.loads(valid) | {"hold": True})
        # Without a price in the settings, only a reply that states its cost has one.
        stated = {"cost": 0.003} if body["model"] == "dice" and luck < 0.6 else None
        return completion(valid, tokens=(rng.randint(500, 1500), 100), usage=stated)

    return answer


def configure(world, model, retired=(), disabled=()):
    unpriced = {"input_usd_per_million": None, "output_usd_per_million": None}
    more = {"dice": unpriced, "unpriced": unpriced, "home": {"tokens_per_second": 2.0}}
    world.configure(
        *(model.entry(name, **more.get(name, {})) for name in EDGES if name not in retired),
        strategies={"per_market": 4, "disabled": list(disabled)},
        calibration={"min_markets": 3, "blend_markets": 5},
        leaderboard={"min_groups": MIN_GROUPS},
        die={"min_weight": 1, "max_weight": 1},
        budget={"usd_per_day": 1000},
        sizing={"market_cap": 0.02},
        wakeup={"group_size": 12},
    )


def season(world, rng, number, ending):
    """Twelve markets in eight groups, reviewed on four days, the last at the outcome's instant."""
    names = [f"{number}-{n}-{rng.choice(('yes', 'no'))}" for n in range(12)]
    for day in range(4):
        world.pass_time(hours=rng.randint(25, 60))
        for n, name in enumerate(names):
            if n % 3 or not day:
                price, group = rng.choice((0.5, rng.uniform(0.2, 0.8))), f"é{number}-{n % 8}"
                world.offer(name, price=price, mirrored=n % 3 > 0, group=group, days=12)
        for strategy in world.fleet.mandates:
            world.wake(strategy)
    ending(world, names)


def truth(name):
    return name.rpartition("-")[2].upper()


def paid(world, names):
    world.propose(names[0], "CANCEL")
    world.propose(names[1], "MKT", 0.3)
    world.propose(names[2], "YES", manual=True)
    for name in names[3:]:
        world.propose(name, truth(name))
    world.pay()
    world.propose(names[3], "NO" if truth(names[3]) == "YES" else "YES")
    world.pay()


def unfinished(world, names):
    world.propose(names[0], "CANCEL")
    world.propose(names[1], "MKT", 0.6)
    world.propose(names[2], "NO", manual=True)
    for name in names[3:7]:
        world.propose(name, truth(name))


@pytest.fixture
def rich(world, model):
    rng = random.Random(0)
    model.behaviour = behaviour(rng)
    for name in ("one", "two", "three"):
        world.user.mandate(name, GENERALIST)
    world.user.write("strategies/board_sceptic.py", ALGORITHM)
    world.user.mandate("sceptic", "---\nalgorithm: board_sceptic:Sceptic\n---\nDoubts.\n")
    configure(world, model)
    for number in range(7):
        if number == 2:
            start, rules = world.clock.now() + timedelta(days=4), rules_of(world.fleet.settings)
            with world.ledger.write() as session:
                session.add(Window(start=start, reason="In the middle of a season.", rules=rules))
        season(world, rng, number, paid if number < 6 else unfinished)
    configure(world, model, retired=["gone"], disabled=["three"])
    return world


def flat(value, path=""):
    if not isinstance(value, dict | list) or not value:
        return {path: value or None if isinstance(value, dict | list) else value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flat(item, f"{path}/{key}").items()}


def differ(path, ours, theirs):
    if not isinstance(ours, float):
        return ours != theirs[path]
    # The product sums its draws in single precision.
    tolerance = 1e-4 if "/intervals/" in path else 1e-9
    return theirs[path] != pytest.approx(ours, rel=tolerance, abs=tolerance / 100)


def assert_rich(reader, export):
    bets, calls, forecasts = export("bets"), export("calls"), export("forecasts")
    start = export("windows")[1]["start"]
    assert any(float(bet["redeemed"]) for bet in bets)
    assert 2 in Counter((bet["wakeup"], bet["market"]) for bet in bets).values()
    assert any(bet["position_opened_at"] < start < bet["time"] for bet in bets)
    assert any(not bet["model"] for bet in bets)
    assert any(f["raw"] != f["calibrated"] for f in forecasts)
    assert {call["status"] for call in calls} == {"ok", "hold", "invalid", "error"}
    assert 2 in Counter(call["wakeup"] for call in calls).values()
    known = {bool(c["cost_usd"]) for c in calls if (c["model"], c["status"]) == ("dice", "ok")}
    assert known == {True, False}
    traded = [reader.markets[bet["market"]] for bet in bets]
    states = {(market["status"], market["outcome"], market["manual"]) for market in traded}
    for status in ("paid", "proposed"):
        assert {(status, x, "false") for x in ("YES", "NO", "MKT", "CANCEL")} <= states
    assert {("proposed", "NO", "true"), ("paid", "YES", "true"), ("closed", "", "false")} <= states


def assert_read(board, reader, window, now):
    ours = flat({name: x for name, x in board.items() if name not in ("generated_at", "replay")})
    read = reader.board(window, board["all_time"], now)
    for race in (read["race"], read["forecasters"]["race"]):
        if race and board["replay"]:
            race |= {"edge": None, "days": None}
    theirs = flat(read)
    assert ours.keys() == theirs.keys()
    assert [(path, x, theirs[path]) for path, x in ours.items() if differ(path, x, theirs)] == []


@pytest.mark.slow
@pytest.mark.parametrize(("markets", "leader"), [(70, "seer"), (20, None)])
def test_a_reader_gets_the_verdicts_of_a_tape(user, markets, leader):
    board = contest(user, markets).run("board", "--json").json
    assert board["forecasters"]["leader"] == leader
    assert (board["pick"] or {}).get("model") == leader
    assert ("fool" in board["models"][0]["tied_with"]) == (leader is None)
    assert_read(board, Reader(user.export, 30), 1, datetime(2026, 2, 1, tzinfo=UTC))


@pytest.mark.slow
def test_a_reader_gives_no_rank_to_a_cost_that_is_only_stated(user, model, serve):
    def answer(request):
        forecasts = [{"id": x["id"], "probability": 0.9} for x in request.json["markets"]]
        return {"forecasts": forecasts, "cost_usd": 1e-6}

    rules = {"die": {"max_weight": 1, "min_weight": 1}, "panels": {"enabled": True}}
    cheap = {"name": "cheap", "url": serve(answer).url, "released": "2025-01-01"}
    user.configure(model.entry(), entrants=[cheap], **rules)
    user.run("replay", user.tape([sighting(f"m{n}", day=2 + n, outcome="YES") for n in range(8)]))
    board = user.run("board", "--json").json
    assert [row["cost_is_stated"] for row in board["models"]] == [False, True]
    assert_read(board, Reader(user.export, 30), 1, datetime(2026, 2, 1, tzinfo=UTC))


@pytest.mark.slow
def test_a_reader_gets_every_figure_from_the_exports(rich):
    reader, boards = Reader(rich.user.export, MIN_GROUPS), []
    assert_rich(reader, rich.user.export)
    for window, flags in (
        (2, []),
        (1, ["--window", 1]),
        (None, ["--all-time"]),
        (1, ["--all-time", "--window", 1]),
    ):
        boards.append(board := rich.user.run("board", "--json", *flags).json)
        assert_read(board, reader, window, datetime.fromisoformat(board["generated_at"]))
    rows = {row["model"]: row for row in boards[0]["models"]}
    assert boards[0]["race"]["difference"] > 0
    assert boards[0]["left_out"] == {"models": ["gone"], "strategies": ["three"]}
    assert rows["unpriced"]["resolved_per_usd"] is None

    with rich.ledger.read() as session:
        stored = snapshots.take(session, rich.fleet.settings, datetime.now(UTC)).boards
    assert [stored[view].as_json()["models"] for view in ("window", "all_time")] == [
        boards[0]["models"],
        boards[2]["models"],
    ]


def test_the_page_names_every_figure(user):
    board = contest(user).run("board", "--json").json
    about = {"generated_at", "replay", "all_time", "model", "local", "intervals"}
    keys = *board, *board["models"][0], *board["race"], *board["forecasters"]["models"][0]
    keys += *board["pick"], *board["candidates"][0]
    names = {name for name in keys if not name.startswith("window")}
    assert names - about - set(re.findall(r"`(\w+)`", METHOD)) == set()


def test_the_manual_shows_the_page_that_the_site_does():
    assert (ROOT / "docs" / "method.md").read_text(encoding="utf-8") == METHOD
