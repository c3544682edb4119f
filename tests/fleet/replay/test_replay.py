import random
import signal
import threading
import time
import zlib

import pytest

from tests.support.home import UserHome, real_data, sighting
from tests.support.models import failure, forecasting, markets_in, price_of
from tests.support.world import World

TABLES = ("markets", "bets", "forecasts", "calls", "wakeups", "payouts", "transcripts")


def opinionated(market, model):
    lean = zlib.crc32((market["question"] + model).encode()) % 41 - 20
    return min(99, max(1, round(price_of(market)) + lean))


def season(outcome=lambda n: "YES" if n % 3 else "NO"):
    rng = random.Random(1)
    return [
        sighting(
            f"q{n}",
            day,
            round(rng.uniform(0.2, 0.8), 2),
            outcome=outcome(n),
            resolved_at=f"2026-01-{5 + n % 20:02}T12:00:00Z",
        )
        for day in (1, 8, 15)
        for n in range(30)
    ]


def fleet_of_four(path, model, **tables):
    user = UserHome(path)
    for name in "abcd":
        user.mandate(name)
    expensive = model.entry("expensive", input_usd_per_million=5.0)
    return user.configure(model.entry("cheap"), expensive, wakeup={"group_size": 4}, **tables)


def ledger(user):
    return {table: user.export(table) for table in TABLES}


@pytest.mark.slow
def test_a_tape_is_traded_paid_and_ranked(any_user, model):
    tape = any_user.configure(model.entry()).tape([sighting(outcome="YES"), sighting("b")])
    ran = any_user.run("replay", tape)
    assert "Likely cost: about $" in ran.err and "training cut-off" in ran.err
    assert [m["status"] for m in any_user.export("markets")] == ["paid", "closed"]
    won = any_user.export("bets")[0]
    standing = any_user.board()["small"]
    assert standing["resolved"] == pytest.approx(float(won["shares"]) - float(won["stake"]))
    assert standing["spend_usd"] == pytest.approx(0.0014)
    assert standing["brier"] == pytest.approx(0.09)
    any_user.run("audit")


@pytest.mark.slow
def test_the_same_seed_gives_the_same_ledger_whichever_reply_comes_first(tmp_path, model):
    def slow(body):
        time.sleep(random.random() / 50)
        return forecasting(opinionated)(body)

    model.behaviour = slow
    ledgers = []
    for name, seed, concurrency in (("one", 7, 8), ("two", 7, 1), ("other", 8, 8)):
        user = fleet_of_four(tmp_path / name, model, replay={"concurrency": concurrency})
        user.run("replay", user.tape(season()), "--seed", seed)
        ledgers.append(ledger(user))
    assert ledgers[0] == ledgers[1]
    assert ledgers[0]["bets"] != ledgers[2]["bets"]


@pytest.mark.slow
def test_later_outcomes_change_no_earlier_prompt_or_bet(tmp_path, model):
    model.behaviour = forecasting(opinionated)
    cut, seen = "2026-01-12", []
    for name, later in (("one", "YES"), ("two", "NO")):
        user = fleet_of_four(tmp_path / name, model, calibration={"min_markets": 2})
        user.run("replay", user.tape(season(lambda n, later=later: later if n % 20 >= 7 else "NO")))
        seen.append({table: user.export(table) for table in ("transcripts", "bets", "forecasts")})
    for table in seen[0]:
        early = [[row for row in run[table] if row["time"] < cut] for run in seen]
        assert early[0] and early[0] == early[1]
    assert seen[0]["bets"] != seen[1]["bets"]


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_replay_resumes_to_the_same_ledger(tmp_path, model, how):
    model.behaviour = answer = forecasting(opinionated)
    whole = fleet_of_four(tmp_path / "whole", model)
    whole.run("replay", whole.tape(season()))
    needed, reached = len(model.requests), threading.Event()

    def stall(body):
        if len(model.requests) >= needed + needed // 2:
            reached.set()
            time.sleep(0.5)
        return answer(body)

    model.behaviour = stall
    broken = fleet_of_four(tmp_path / "broken", model)
    process = broken.start("replay", broken.tape(season()))
    assert reached.wait(300)
    process.send_signal(how)
    assert process.wait(120) != 0
    model.behaviour = answer
    assert "Resuming" in broken.run("replay", broken.path / "tape.csv").err
    assert ledger(broken) == ledger(whole)
    lost_in_flight = 4 if how == signal.SIGKILL else 0
    assert len(model.requests) <= 2 * needed + lost_in_flight
    broken.run("audit")


@pytest.mark.slow
def test_the_budget_stops_a_replay_and_a_raised_cap_resumes_it(tmp_path, model):
    model.behaviour = forecasting(opinionated)
    whole = fleet_of_four(tmp_path / "whole", model)
    whole.run("replay", whole.tape(season()))
    user = fleet_of_four(tmp_path / "capped", model, budget={"usd_per_day": 0.05})
    stopped = user.attempt("replay", user.tape(season()))
    assert stopped.code == 1 and "budget.usd_per_day" in stopped.err
    assert 0 < sum(float(call["cost_usd"]) for call in user.export("calls")) <= 0.05
    fleet_of_four(user.path, model).run("replay", user.path / "tape.csv")
    assert ledger(user) == ledger(whole)


@pytest.mark.slow
def test_a_model_that_is_down_costs_its_own_wakeups_alone(user, model):
    model.behaviour = lambda b: failure(500) if b["model"] == "down" else forecasting(70)(b)
    user.configure(model.entry("up"), model.entry("down", attempts=1), wakeup={"group_size": 1})
    user.run("replay", user.tape([sighting(f"q{n}") for n in range(40)]))
    board = user.board()
    assert board["down"]["failed_calls"] == 5 and board["down"]["spend_usd"] is None
    assert len({row["market"] for row in user.export("forecasts")}) >= 38


@pytest.mark.slow
def test_a_replay_stops_when_no_model_answers_and_loses_no_market(user, model):
    model.behaviour = lambda _: failure(401, "bad key")
    tape = user.configure(model.entry()).tape([sighting()])
    stopped = user.attempt("replay", tape)
    assert stopped.code == 1 and "small sits out until" in stopped.err and "bad key" in stopped.err
    model.behaviour = forecasting(70)
    user.run("replay", tape)
    assert user.board()["small"]["bets"] == 1


@pytest.mark.slow
def test_a_replay_never_enters_a_live_ledger_or_another_replay(user, model, tmp_path):
    World(user).configure(model.entry()).ledger.close()
    tape = user.tape([sighting()])
    assert "live" in user.attempt("replay", tape).err
    user.run("replay", tape, "--into", tmp_path / "aside")
    assert user.export("bets") == [] and len(UserHome(tmp_path / "aside").export("bets")) == 1
    assert "another" in user.attempt("replay", tape, "--into", tmp_path / "aside", "--seed", 2).err


@pytest.mark.slow
def test_a_model_is_told_the_advertised_close_and_not_the_resolution(user, model):
    row = sighting(outcome="YES", resolved_at="2026-01-09T00:00:00Z")
    user.configure(model.entry()).run("replay", user.tape([row]))
    assert markets_in(model.bodies[0])["m1"]["closes"].startswith("2026-01-31")
    assert "01-09" not in str(model.bodies)


def test_an_estimate_spends_nothing(user, model):
    ran = user.configure(model.entry()).run("replay", user.tape([sighting()]), "--estimate")
    assert "Likely cost" in ran.err and not model.requests


def test_an_exported_tape_replays_to_the_same_board(tmp_path, model):
    def moody(body):
        mood = zlib.crc32(str(body["messages"]).encode()) % 6
        return {0: "no idea", 1: '{"hold": true}'}.get(mood) or forecasting(opinionated)(body)

    model.behaviour = moody
    first = fleet_of_four(tmp_path / "first", model)
    first.run("replay", first.tape(season()))
    assert {call["status"] for call in first.export("calls")} == {"ok", "hold", "invalid"}
    second = UserHome(tmp_path / "second")
    second.run("replay", second.write("tape.csv", first.run("export", "tape").out))
    for name, standing in first.board().items():
        for figure in ("bets", "calls", "spend_usd", "resolved", "unwind", "brier", "win_rate"):
            assert second.board()[name][figure] == pytest.approx(standing[figure])


@pytest.mark.slow
def test_a_biased_forecaster_is_corrected_once_thirty_markets_are_known(tmp_path):
    rng, rows = random.Random(3), []
    for n in range(240):
        chance, day = rng.uniform(0.1, 0.6), f"2026-{1 + n // 20:02}-{1 + n % 20:02}"
        outcome = "YES" if rng.random() < chance else "NO"
        times = {"time": f"{day}T00:00:00Z", "closes_at": f"{day}T12:00:00Z"}
        row = sighting(f"q{n}", price=chance, outcome=outcome, model="m", probability=chance + 0.3)
        rows.append(row | times)
    on, off = (
        UserHome(tmp_path / str(enabled)).configure(calibration={"enabled": enabled})
        for enabled in (True, False)
    )
    for user in (on, off):
        user.run("replay", user.tape(rows))
    adjusted = [row["raw"] != row["calibrated"] for row in on.export("forecasts")]
    assert adjusted.index(True) == 30
    stakes = [[row["stake"] for row in user.export("forecasts")] for user in (on, off)]
    assert stakes[0][:30] == stakes[1][:30] and stakes[0][30] != stakes[1][30]
    assert on.board()["m"]["calibrated_brier"] < on.board()["m"]["brier"] - 0.02
    assert on.board()["m"]["resolved"] > off.board()["m"]["resolved"]


@pytest.mark.slow
def test_all_of_forecastbench(user, model):
    model.behaviour = forecasting(opinionated)
    user.configure(model.entry("a"), model.entry("b"), strategies={"bundled": True})
    assert "Skipped 3,250" in user.run("replay", real_data("forecastbench")).err
    markets = user.export("markets")
    outcomes = [market["outcome"] for market in markets if market["status"] == "paid"]
    assert (len(markets), outcomes.count("YES"), outcomes.count("NO")) == (1710, 185, 640)
    assert len({row["market"] for row in user.export("forecasts")}) >= 0.99 * 1710
    user.run("audit")
