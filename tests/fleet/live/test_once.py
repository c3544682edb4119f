"""`run --once`, as a script would call it."""

import pytest

from modelrank.ledger.tables import Bet, Wakeup
from tests.support.fleet import add_strategies
from tests.support.home import UserHome
from tests.support.models import forecasting
from tests.support.server import Response

pytestmark = pytest.mark.slow


def test_running_twice_wakes_twice(world, model):
    world.configure(model.entry(), wakeup={"review_hours": 0}).offer("a", "b", days=9999)
    first = world.user.run("run", "--once")
    assert first.out == "Wakeups: 1 (0 held, 0 failed). Forecasts: 2. Bets: 2.\n"
    world.user.run("run", "--once")
    assert [wakeup.status for wakeup in world.rows(Wakeup)] == ["forecast"] * 2
    assert len(model.requests) == 2 and world.rows(Bet) and not world.faults()


def test_with_no_markets_it_points_to_the_demo(user, model):
    ran = user.configure(model.entry()).run("run", "--once")
    assert "There are no open markets" in ran.err and "`modelrank demo`" in ran.err
    assert not model.requests


def test_a_source_that_does_not_answer_is_named(user, model, serve):
    down = serve(lambda _: Response("<html>", 404))
    user.configure(model.entry(), mirrors={"polymarket": {"url": down.url}})
    ran = user.run("run", "--once")
    assert "polymarket" in ran.err and "modelrank demo" in ran.err


def test_it_refuses_to_start_without_a_model(user):
    ran = user.configure().attempt("run", "--once")
    assert ran.code == 1 and "The pool has no models" in ran.err


def test_a_port_in_use_is_reported(user, model):
    ran = user.configure(model.entry()).attempt("run", "--port", model.server_port)
    assert ran.code == 1 and f"Port {model.server_port} is in use" in ran.err


def test_a_model_that_sits_out_is_named_and_returns_once_it_has_its_key(world, model, monkeypatch):
    world.configure(model.entry(api_key_env="SMALL_KEY")).offer("a", days=9999)
    monkeypatch.delenv("SMALL_KEY", raising=False)
    world.user.run("run", "--once")
    idle = world.user.run("run", "--once")
    assert "Wakeups: 0" in idle.out and "SMALL_KEY is not set" in idle.err
    monkeypatch.setenv("SMALL_KEY", "a-key-at-last")
    assert "Bets: 1" in world.user.run("run", "--once").out


def test_a_live_ledgers_tape_replays_to_the_same_board(world, model, tmp_path):
    add_strategies(world.user, 3, "every 1h")
    eager = {"wakeup": {"review_hours": 0}, "exchange": {"payout_delay_hours": 0}}
    world.configure(model.entry("x"), model.entry("y"), **eager).offer("a", "b", days=9999)
    for percent in (80, 15, 60):
        model.behaviour = forecasting(percent)
        world.user.run("run", "--once")
    world.user.run("markets", "resolve", "a", "YES")
    copy = UserHome(tmp_path / "copy")
    copy.run("replay", copy.write("tape.csv", world.user.run("export", "tape").out))
    live, replayed = world.user.board(), copy.board()
    assert len(live) == 2 and all(standing["resolved"] for standing in live.values())
    for name, standing in live.items():
        for figure in ("bets", "calls", "spend_usd", "resolved", "total", "unwind", "brier"):
            assert replayed[name][figure] == pytest.approx(standing[figure])
