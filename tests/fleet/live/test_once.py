"""`run --once`, as a script would call it."""

from modelrank.ledger.tables import Bet, Wakeup
from tests.support.server import Response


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
