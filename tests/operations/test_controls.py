"""`pause`, `resume` and `window`."""

from datetime import UTC, datetime, timedelta

from modelrank.ledger.tables import Strategy
from tests.support.models import failure, forecasting


def test_a_paused_fleet_calls_nobody_until_resumed_even_with_broken_settings(world, model):
    world.configure(model.entry()).offer("a")
    world.user.write("modelrank.toml", "not = [toml")

    world.user.run("pause")
    assert world.wake() is None and not model.requests

    world.user.run("resume")
    assert world.wake().status == "forecast"


def test_pausing_a_strategy_stops_that_one_alone(world, model):
    world.user.mandate("first")
    world.user.mandate("second")
    world.configure(model.entry()).offer("a")

    world.user.run("pause", "--strategy", "first")
    assert "Still paused: --strategy first" in world.user.run("resume").err
    assert world.wake("first") is None and world.wake("second").status == "forecast"

    world.user.run("resume", "--strategy", "first")
    assert world.wake("first").status == "forecast"


def test_a_paused_model_is_off_the_die(world, model):
    world.configure(model.entry("one"), model.entry("two"))
    world.user.run("pause", "--model", "one")
    for market in "abcdef":
        world.offer(market)
        world.wake()
    assert [body["model"] for body in model.bodies] == ["two"] * 6


def test_resume_calls_back_a_model_that_sits_out(world, model):
    model.behaviour = lambda body: failure(401)
    world.configure(model.entry()).offer("a")
    world.wake()
    model.behaviour = forecasting(70)
    world.offer("b")
    assert world.wake() is None

    world.user.run("resume", "--model", "small")
    assert world.wake().status == "forecast"


def test_one_wrong_name_pauses_nothing(world, model):
    world.configure(model.entry())
    ran = world.user.attempt("pause", "--strategy", "general", "--strategy", "generl")
    assert ran.code == 1 and 'Did you mean "general"' in ran.err
    assert "The pool is: small" in world.user.attempt("pause", "--model", "big").err
    assert not world.rows(Strategy)[0].paused


def test_a_new_mandate_can_be_paused_before_it_first_wakes(world, model):
    world.configure(model.entry())
    world.user.mandate("new")
    world.user.run("pause", "--strategy", "new")
    assert [(s.id, s.enabled, s.paused) for s in world.rows(Strategy)] == [
        ("general", True, False),
        ("new", True, True),
    ]


def test_a_window_starts_at_the_next_midnight_or_now_and_never_in_the_last_ones_past(world, model):
    world.configure(model.entry()).offer("a")
    world.wake()
    user, new = world.user, ("window", "new", "--reason")
    assert "must start later" in user.attempt(*new, "x", "--start", "2025-01-01").err
    assert "needs a reason" in user.attempt(*new, " ").err
    assert user.board()["small"]["bets"] == 1

    user.run(*new, "New sizing", "--start", "now")
    user.run(*new, "New prompt")

    assert user.board()["small"]["bets"] == 0
    windows = user.run("window", "list", "--json").json
    assert [w["reason"] for w in windows[1:]] == ["New sizing", "New prompt"]
    start = datetime.fromisoformat(windows[2]["start"])
    assert (start.hour, start.minute) == (0, 0) and start - datetime.now(UTC) < timedelta(days=1)


def test_a_window_that_has_not_begun_can_be_brought_forward(world, model):
    user, new = world.configure(model.entry()).user, ("window", "new", "--reason")
    user.run(*new, "Tomorrow")
    user.run(*new, "A slip", "--start", "2999-01-01")

    assert "was set for 2999-01-01" in user.run(*new, "New pool", "--start", "now").out

    windows = user.run("window", "list", "--json").json
    assert [(w["id"], w["reason"]) for w in windows[1:]] == [(2, "New pool")]
