"""One definition of spend: the boards, the die and the caps agree, whatever became of a call."""

import json
import time
from itertools import count, cycle

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import text

from modelrank.agents import graph
from modelrank.ledger.seal import seal
from modelrank.ledger.tables import Bet, Call, Forecast, Model
from modelrank.router import spend
from modelrank.router.reconcile import reconcile
from modelrank.router.router import Router
from tests.grid.test_live import Live
from tests.router.test_reconcile import Books
from tests.support import arena as events
from tests.support.grid import answer
from tests.support.home import UserHome
from tests.support.models import completion, failure, forecasting
from tests.support.server import Response
from tests.support.world import World

CUT_OFF = Response(b'{"id": "re', headers={"Content-Length": 900, "Connection": "close"})
MAYBE_SERVED = {
    "cut off": CUT_OFF,
    "502": failure(502),
    "524": failure(524),
    "no choices": Response({"choices": []}),
}


def costing(usd):
    return lambda body: completion(forecasting(70)(body), usage={"cost": usd})


def wake_on_a_new_market(world, numbers=count()):  # noqa: B008
    world.offer(f"m{next(numbers)}")
    return world.wake()


@pytest.fixture
def lite(user):
    world = World(user)
    with world.ledger:
        yield world


@pytest.mark.slow
def test_time_outs_that_the_proxy_billed_reach_the_board(world):
    with Books() as books:
        answer_at_once, delays = books.handle, iter([1, 1, 0])
        books.handle = lambda request: (answer_at_once(request), time.sleep(next(delays, 0)))[0]
        entry = {"name": "m", "model": "openai/m", "api_base": f"{books.url}/v1", "proxy": True}
        world.configure(entry | {"timeout_seconds": 0.7, "attempts": 3}).offer("a")
        assert world.wake().status == "forecast"
        world.pass_time(hours=1)
        reconcile(world.ledger, world.fleet.settings, world.clock.now())
    assert world.user.board()["m"]["spend_usd"] == pytest.approx(0.06)
    assert spend.per_answer(world.rows(Model)[0]) == pytest.approx(0.06)
    assert not world.faults()


@pytest.mark.slow
@pytest.mark.parametrize("kind", MAYBE_SERVED)
def test_what_may_have_been_served_is_charged_and_counts_at_the_mean(lite, model, kind):
    replies = cycle([costing(0.02), lambda _: MAYBE_SERVED[kind], lambda _: MAYBE_SERVED[kind]])
    model.behaviour = lambda body: next(replies)(body)
    lite.configure(model.entry(attempts=1), budget={"usd_per_day": 0.11})
    for _ in range(8):
        wake_on_a_new_market(lite)
    assert len(model.requests) == 5
    assert lite.user.board()["small"]["spend_usd"] == pytest.approx(0.10)


def test_a_call_that_our_crash_cut_off_is_charged_to_the_cap_alone(lite, model, monkeypatch):
    def die(*_, **__):
        raise KeyboardInterrupt

    model.behaviour = costing(0.02)
    wake_on_a_new_market(lite.configure(model.entry()))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Router, "_settle", die)
        wake_on_a_new_market(lite)
    lite.pass_time(hours=1)
    reconcile(lite.ledger, lite.fleet.settings, lite.clock.now())
    assert sum(call.charged_usd for call in lite.rows(Call)) == pytest.approx(0.04)
    assert lite.user.board()["small"]["spend_usd"] == pytest.approx(0.02)


REPLIES = st.one_of(
    st.integers(1, 50).map(lambda cents: costing(cents / 1000)),
    st.just(lambda body: completion(forecasting(70)(body), tokens=(0, 0))),
    st.just(lambda _: "no answer"),
    st.sampled_from([failure(400), failure(500), *MAYBE_SERVED.values()]).map(
        lambda reply: lambda _: reply
    ),
)


@pytest.mark.slow
@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(REPLIES, max_size=4))
def test_the_die_the_board_and_an_exported_tape_agree(tmp_path_factory, model, replies):
    world = World(UserHome(tmp_path_factory.mktemp("home")))
    with world.ledger:
        world.configure(model.entry(attempts=1))
        for model.behaviour in [costing(0.01), *replies]:
            wake_on_a_new_market(world)
        (row,) = world.rows(Model)
    usd = world.user.board()["small"]["spend_usd"]
    assert usd == pytest.approx(spend.per_answer(row) * row.answered_calls)
    again = UserHome(tmp_path_factory.mktemp("again")).configure()
    again.run("replay", again.write("tape.csv", world.user.run("export", "tape").out))
    assert again.board()["small"]["spend_usd"] == pytest.approx(usd)


@pytest.mark.slow
def test_the_grid_reads_a_corrected_cost_and_its_forecasts_are_sealed(user, model, serve):
    live = Live(user, model, serve)
    world = live.world
    with world.ledger, Books() as books:

        def logged(request):
            books.log(request.headers["x-litellm-call-id"], world.clock.now())
            return completion(answer())

        pages = books.handle
        books.handle = lambda request: (logged if request.method == "POST" else pages)(request)
        model.url, entry = books.url, model.entry
        model.entry = lambda name, **more: entry(name, proxy=True, **more)
        live.configure("a")
        live.tick()
        live.tick(hours=1, minutes=30)
        (before,) = live.report().models
        reconcile(world.ledger, world.fleet.settings, world.clock.now())
        (after,) = live.report().models
        assert after.spend_usd == pytest.approx(before.spend_usd * 0.02 / 0.0014)

        seal(world.ledger)
        assert not world.faults()
        with world.ledger.write() as session:
            session.execute(text("UPDATE grid_forecasts SET side = -side"))
        assert "grid_forecasts row 1 was altered" in user.attempt("audit").out


def test_the_arena_counts_a_reply_that_was_lost(arena, model):
    replies = iter([failure(502), completion(events.answer(), usage={"cost": 0.02})])
    model.behaviour = lambda _: next(replies)
    events.add_meeting(arena.configure(model.entry(attempts=2)).user)
    arena.user.run("arena", "predict")
    assert events.board(arena.user)["small"]["cost_usd"] == pytest.approx(0.04)


@pytest.mark.slow
def test_after_one_call_over_its_cap_a_model_is_back_the_next_day(arena, model):
    arena.configure(model.entry(usd_per_day=0.3), model.entry("other"))
    arena.user.run("pause", "--model", "other")

    def state():
        return arena.user.run("status", "--json").json["concerns"].get("model:small")

    model.behaviour = costing(0.5)
    wake_on_a_new_market(arena)
    assert "one call cost $0.5" in state() and wake_on_a_new_market(arena) is None

    arena.pass_time(days=1)
    assert state() is None and arena.wake().status == "forecast"
    assert "may cost more than its own usd_per_day" in state()

    model.behaviour = costing(0.01)
    arena.pass_time(days=1)
    arena.user.run("resume", "--model", "small")
    assert state() is None and wake_on_a_new_market(arena).status == "forecast"


def test_a_reply_from_before_a_long_stop_keeps_its_time_and_price(world, model, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    world.configure(model.entry()).offer("a", price=0.4, mirrored=True)
    asked = world.clock.now()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(graph, "close_wakeup", die)
        world.wake()
    world.pass_time(days=10)
    world.offer("a", price=0.1, mirrored=True)

    assert world.wake().status == "forecast"
    (forecast,) = world.rows(Forecast)
    assert (forecast.time, forecast.price) == (asked, pytest.approx(0.4))
    assert forecast.rule == "answer too old" and not world.rows(Bet)
    assert len(model.requests) == 1
    assert world.wake().bets == 1 and "10%" in json.dumps(model.bodies[1])


def test_an_invalid_reply_from_before_a_long_stop_buys_no_repair(world, model, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    model.behaviour = lambda _: "No JSON here."
    world.configure(model.entry()).offer("a")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("modelrank.entrants.model.repair", die)
        world.wake()
    world.pass_time(days=10)
    model.behaviour = forecasting(70)

    result = world.wake()
    assert result.status == "failed" and "JSON" in result.error
    assert len(model.requests) == 1 and not world.rows(Forecast)
    assert world.wake().bets == 1


@pytest.mark.parametrize("fate", ["our crash", *MAYBE_SERVED])
def test_a_call_without_a_reply_is_charged_the_peak_that_was_reserved(
    world, model, monkeypatch, fate
):
    def die(*_, **__):
        raise KeyboardInterrupt

    model.behaviour = costing(0.2)  # ten times what its price and limit allow
    wake_on_a_new_market(world.configure(model.entry(attempts=1)))
    if fate in MAYBE_SERVED:
        model.behaviour = lambda _: MAYBE_SERVED[fate]
        wake_on_a_new_market(world)
    else:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Router, "_settle", die)
            wake_on_a_new_market(world)
        world.pass_time(hours=1)
        reconcile(world.ledger, world.fleet.settings, world.clock.now())
    assert [call.charged_usd for call in world.rows(Call)] == pytest.approx([0.2, 0.2])
    assert not world.faults()
