"""The caps and the pause hold before every call, whoever makes it and for whatever purpose."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from modelrank.agents import panels
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.pool import entrant_named
from modelrank.entrants.trial import trial_brief
from modelrank.ledger.tables import Bet, Call, Model
from modelrank.ledger.tables.panels import PanelAnswer, PanelSeat
from modelrank.router import availability, spend
from modelrank.router.budget import OverBudget
from modelrank.router.reply import judge
from modelrank.venues.metaculus import RESHAPED
from tests.entrants.test_bots import saying, with_bot, with_service
from tests.support import inline
from tests.support.entrants import CALL_USD, members, researching, scout, using
from tests.support.models import forecasting
from tests.support.server import Response

STEP = using("data_series", id="UNRATE")


def ask_at_once(world, name, purpose, times):
    brief = trial_brief(world.router)

    def ask(number):
        with suppress(OverBudget):
            attempt = Attempt(world.router, f"{purpose}/{number}", purpose)
            return entrant_named(world.router.settings, name).answer(brief, attempt).status

    with ThreadPoolExecutor(times) as threads:
        return list(threads.map(ask, range(times)))


def on_first_request(server, action):
    behaviour = server.behaviour
    requests = count()

    def behave(body):
        if next(requests) == 0:
            action()
        return behaviour(body)

    server.behaviour = behave


@pytest.mark.slow
@pytest.mark.parametrize(
    ("purpose", "usd", "cap", "answers"),
    [("fleet", 0.05, 0.1, 2), ("venue", 0.9, 5, 5), ("ask", 0.9, 5, 5), ("trial", 0.01, 0, 0)],
)
def test_a_service_reserves_what_its_answers_have_cost(arena, serve, purpose, usd, cap, answers):
    server = serve(lambda request: time.sleep(0.05) or saying(0.6, cost_usd=usd)(request))
    arena.configure(entrants=[{"name": "mine", "url": server.url}], budget={"usd_per_day": cap})
    assert ask_at_once(arena, "mine", purpose, 8).count("ok") == len(server.requests) == answers


@pytest.mark.parametrize("reply", [saying(0.6), lambda _: Response("", 504)])
def test_a_service_that_states_no_cost_this_time_is_charged_its_peak(arena, serve, reply):
    server = serve(saying(0.6, cost_usd=0.4))
    with_service(arena, server).wake()
    arena.user.run("resume")  # which must not forget what it has cost
    server.handle = reply
    arena.offer("o")
    arena.wake()
    assert [call.charged_usd for call in arena.rows(Call)] == [0.4, 0.4]
    assert arena.user.board()["mine"]["spend_usd"] == pytest.approx(0.8)


def stating(world, serve, usd, cap):
    server = serve(lambda request: time.sleep(0.05) or saying(0.6, cost_usd=usd)(request))
    world.configure(entrants=[{"name": "mine", "url": server.url}], budget={"usd_per_day": cap})
    return server


@pytest.mark.parametrize(("first", "then"), [("fleet", "house"), ("venue", "ask")])
def test_resuming_a_service_does_not_forget_what_it_costs(arena, serve, first, then):
    server = stating(arena, serve, 0.9, cap=1.5)
    assert ask_at_once(arena, "mine", first, 1) == ["ok"]
    arena.user.run("resume", "--model", "mine")
    assert ask_at_once(arena, "mine", then, 1) == [None] and len(server.requests) == 1


def test_a_service_that_stated_more_than_the_cap_is_left_alone_until_resumed(arena, serve):
    server = stating(arena, serve, 6, cap=5)
    ask_at_once(arena, "mine", "house", 1)
    arena.pass_time(days=1)
    assert ask_at_once(arena, "mine", "fleet", 1) == [None] and len(server.requests) == 1
    arena.user.run("resume", "--model", "mine")
    assert ask_at_once(arena, "mine", "fleet", 1) == ["ok"]


@pytest.mark.slow
def test_a_service_whose_first_reply_is_unreadable_is_not_taken_for_free(arena, serve):
    server = stating(arena, serve, 0.05, cap=0.1)
    answer, server.handle = server.handle, lambda _: "<html>"
    assert ask_at_once(arena, "mine", "house", 1) == ["invalid"]
    server.handle = answer
    assert ask_at_once(arena, "mine", "fleet", 8).count("ok") == 2


def test_not_even_the_operators_own_commands_spend_during_a_pause(user, model):
    user.configure(model.entry(), entrants=[{"name": "twice", "models": ["small"], "samples": 2}])
    user.run("pause")
    ask = "ask", "Will it rain?", "--closes", "2099-01-01", "--yes"
    for command in (ask, ("entrant", "try", "twice")):
        ran = user.attempt(*command)
        assert ran.code and "The fleet is paused" in ran.out + ran.err
    assert "it is paused" in user.attempt("doctor", "--yes").out
    assert not any(request.method == "POST" for request in model.requests)


@pytest.mark.parametrize("what", [(), ("--strategy", "general"), ("--model", "scout")])
def test_a_pause_stops_a_researcher_after_the_call_in_flight(arena, model, what):
    arena.configure(*members(model), entrants=[scout()]).offer("m")
    model.behaviour = researching(STEP, STEP)
    on_first_request(model, lambda: arena.user.run("pause", *what))
    assert arena.wake().status == "waiting"
    assert len(model.requests) == len(arena.rows(Call)) == 1

    arena.user.run("resume", *what)
    assert arena.wake().bets == 1 and len(model.requests) == 3


def test_an_answer_that_comes_during_a_pause_trades_after_it(arena, model):
    arena.configure(model.entry()).offer("m")
    on_first_request(model, lambda: arena.user.run("pause"))
    assert arena.wake().status == "waiting" and not arena.rows(Bet)
    arena.user.run("resume")
    assert arena.wake().bets == 1 and len(model.requests) == 1


def test_a_lowered_cap_stops_work_under_way_and_a_faulty_file_does_not_lift_it(arena, model):
    entries = members(model)
    arena.configure(*entries, entrants=[scout()]).offer("m")
    model.behaviour = researching(STEP, STEP)

    def cap(usd):
        arena.user.configure(*entries, entrants=[scout()], budget={"usd_per_day": usd})

    on_first_request(model, lambda: cap(0.002))
    assert "budget.usd_per_day" in arena.wake().error and len(model.requests) == 1
    for text in ("", "budget = ["):
        arena.user.write("modelrank.toml", text)
        assert arena.wake().status == "waiting" and len(model.requests) == 1
    cap(1)
    assert arena.wake().bets == 1 and len(model.requests) == 3


def bot_on_a_panel(world, model, body):
    """A bot with one seat. Returns its id."""
    with_bot(world, body, model.entry("a"), panels={"enabled": True}, die={"seed": 2})
    world.wake()
    (seat,) = world.rows(PanelSeat)
    assert next(x.name for x in world.rows(Model) if x.id == seat.model_id) == "mine"
    return seat.model_id


@pytest.mark.slow
def test_a_bot_that_pays_and_then_raises_scores_nothing_at_its_cost(arena, model):
    mine = bot_on_a_panel(arena, model, 'models.forecast("a")\nreturn 1 / 0')
    panels.ask_member(arena.fleet, mine)
    rows = [row for row in arena.rows(PanelAnswer) if row.model_id == mine]
    assert [(row.status, row.probability) for row in rows] == [("invalid", None)] * 2
    with arena.ledger.read() as session:
        assert spend.by_panel_attempt(session)[rows[0].attempt] == pytest.approx(CALL_USD)


@pytest.mark.slow
def test_a_seat_waits_through_a_pause(arena, model):
    body = 'models.forecast("a")\nreturn models.forecast("a")'
    mine = bot_on_a_panel(arena, model, body)
    on_first_request(model, lambda: arena.user.run("pause"))
    panels.ask_member(arena.fleet, mine)
    assert len(model.requests) == 2 and arena.rows(PanelSeat)
    arena.user.run("resume")
    panels.ask_member(arena.fleet, mine)
    assert len(model.requests) == 3
    assert [row.status for row in arena.rows(PanelAnswer)] == ["ok"] * 4


@pytest.mark.slow
def test_an_unexpected_error_fails_the_seat_and_counts_toward_sitting_out(
    arena, model, monkeypatch
):
    def failing(text, detail, read, request):
        if request.purpose == "panel":
            raise RecursionError("too deep")
        return judge(text, detail, read, request)

    monkeypatch.setattr("modelrank.router.router.judge", failing)
    entries = model.entry("a"), model.entry("b", input_usd_per_million=100)
    arena.configure(*entries, panels={"enabled": True}, die={"min_weight": 1e-9, "seed": 1})
    model.behaviour = forecasting(70)
    for number in range(availability.FAILURES_BEFORE_SITTING_OUT):
        arena.offer(f"m{number}")
        arena.wake()
        (seat,) = arena.rows(PanelSeat)
        panels.ask_member(arena.fleet, seat.model_id)
    failed = [call for call in arena.rows(Call) if call.purpose == "panel"]
    assert {call.error for call in failed} == {"unexpected RecursionError: too deep"}
    assert all(call.cost_usd for call in failed) and not arena.rows(PanelSeat)
    assert "too deep" in arena.user.run("status", "--json").json["concerns"]["model:b"]


@pytest.mark.parametrize(
    "nested", ["[" * 3000 + "]" * 3000, '{"a":' * 3000 + "1" + "}" * 3000], ids=["lists", "objects"]
)
def test_an_answer_nested_3000_deep_ends_its_seat_and_is_billed(arena, model, nested):
    entries = model.entry("a"), model.entry("b", input_usd_per_million=100)
    arena.configure(*entries, panels={"enabled": True}, die={"min_weight": 1e-9, "seed": 1})
    arena.offer("m")
    arena.wake()
    (seat,) = arena.rows(PanelSeat)
    model.behaviour = lambda _: f'{{"forecasts": {nested}}}'
    panels.ask_member(arena.fleet, seat.model_id)
    assert not arena.rows(PanelSeat)
    assert [row.status for row in arena.rows(PanelAnswer)] == ["ok", "invalid"]
    assert all(call.cost_usd for call in arena.rows(Call))


@pytest.mark.slow
def test_a_seat_that_gets_nowhere_is_not_started_at_every_tick(arena, model, monkeypatch):
    started = []
    monkeypatch.setattr(inline, "ask_member", lambda _, model_id: started.append(model_id))
    arena.configure(model.entry("a"), model.entry("b"), panels={"enabled": True})
    arena.offer("m")
    arena.wake()
    worker = inline.InlineWorker(arena.user.home, arena.ledger, arena.clock)
    for seconds, starts in [(1, 1), (1, 1), (60, 1), (60, 2), (1, 2)]:
        arena.pass_time(seconds=seconds)
        worker.tick()
        assert len(started) == starts


@pytest.mark.parametrize("name", ["gpt-oss:120b-cloud", "a-copy-of-it"])
def test_a_model_of_ollamas_cloud_is_hosted_and_unpriced(arena, serve, name):
    def chat(request):
        if request.path != "/api/chat":
            return {}
        message = {"role": "assistant", "content": forecasting(70)(request.json)}
        counts = {"prompt_eval_count": 1000, "eval_count": 2000}
        return {"message": message, "done": True, "remote_host": "https://cloud.example"} | counts

    entry = {"name": "big", "model": f"ollama_chat/{name}", "api_base": serve(chat).url}
    entry |= {"tokens_per_second": 50, "max_output_tokens": 2000}
    for number in range(5):
        arena.configure(entry, budget={"usd_per_day": 0.1}).offer(f"m{number}")
        result = arena.wake()
    assert result.status == "waiting"
    assert [(x.cost_usd, round(x.charged_usd, 6)) for x in arena.rows(Call)] == [(None, 0.03)] * 3
    row = arena.user.board()["big"]
    assert (row["local"], row["spend_usd"]) == (False, None)


def test_the_words_that_mark_a_row_are_those_that_ledgers_have_sealed():
    assert RESHAPED == "its options or its range changed after it was answered"
    assert spend.LOST == "lost: its worker stopped before the reply was stored"
