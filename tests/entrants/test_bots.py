import io
import re
import shlex
import subprocess
import sys
from threading import Event

import pytest

from modelrank.entrants.entrant import Attempt
from modelrank.entrants.pool import entrant_named
from modelrank.entrants.quantity_brief import QuantityBrief
from modelrank.forms.quantity import LEVELS, Scale
from modelrank.ledger.tables import Call, DailySpend, Forecast
from tests.support.bots import with_bot
from tests.support.entrants import CALL_USD, members, own_view
from tests.support.fleet import until
from tests.support.home import ROOT, sighting
from tests.support.ports import free_port
from tests.support.server import Response

DOCS = (ROOT / "docs/entrants.md").read_text(encoding="utf-8")
BOT, ITS_ENTRY, COMMANDS, SERVICE, SERVICE_ENTRY, _ = re.findall(
    r"^```\w+\n(.*?)^```$", DOCS, re.DOTALL | re.MULTILINE
)


def with_service(world, server, **more):
    world.configure(entrants=[{"name": "mine", "url": f"{server.url}/f", **more}]).offer("m", "n")
    return world


def saying(chance, **more):
    def answer(request):
        forecasts = [{"id": x["id"], "probability": chance} for x in request.json["markets"]]
        return {"forecasts": forecasts, **more}

    return answer


@pytest.mark.slow
def test_the_manual_puts_a_bot_on_a_board(user, monkeypatch):
    monkeypatch.chdir(user.path)
    user.mandate("general")
    user.write("mybot.py", BOT)
    few_wakeups = "[strategies]\nbundled = false\n[wakeup]\ngroup_size = 20\n"
    user.write("modelrank.toml", f"offline = true\n{few_wakeups}{ITS_ENTRY}")
    tried, replayed = (user.run(*shlex.split(line)[1:]).out for line in COMMANDS.splitlines())
    assert "Favourites win" in tried and "$0.00" in tried and "my-bot" in replayed
    [row] = user.run("--home", "first-run", "board", "--json").json["models"]
    assert row["bets"] > 20 and row["failed_wakeups"] == 0 and row["spend_usd"] == 0


def test_the_manuals_service_answers(user):
    port = str(free_port())
    user.write("modelrank.toml", "offline = true\n" + SERVICE_ENTRY.replace("9000", port))
    with subprocess.Popen([sys.executable, user.write("service.py", SERVICE), port]) as service:
        try:
            until(lambda: user.attempt("entrant", "try", "my-service").code == 0, 60)
            told = user.run("entrant", "try", "my-service").out
        finally:
            service.kill()
    assert "Doubt." in told and "$0.001" in told and "by its own word" in told


@pytest.mark.slow
def test_a_bot_calls_models_at_its_own_cost_and_not_without_end(arena, model):
    body = """print("thinking")
own = models.forecast(models.names[2])
try:
    while True:
        own["m"]["reason"] = models.ask("a", "Again?")
except models.Error as error:
    own["n"]["reason"] = str(error)
return own"""
    with_bot(arena, body, *members(model), rules={"max_steps": 3})
    model.behaviour = lambda x: own_view(x) if x["model"] == "c" else "Yes."
    assert arena.wake().status == "forecast"
    said = [(x.raw, x.reason) for x in arena.rows(Forecast)]
    assert said == [(0.9, "Yes."), (0.9, "it has made the 3 calls that max_steps allows")]
    assert arena.user.board()["mine"]["spend_usd"] == pytest.approx(3 * CALL_USD)
    assert not arena.faults()


@pytest.mark.slow
def test_a_bot_that_waits_for_the_cap_is_given_its_stored_replies(arena, model):
    body = 'return {x: len(models.ask("a", x)) / 10 for x in "mn"}'
    entries = members(model, max_output_tokens=300)
    model.behaviour = lambda _: "Seven.."
    with_bot(arena, body, *entries, budget={"usd_per_day": 0.002})
    assert arena.wake().status == "waiting" and len(model.requests) == 1
    with_bot(arena, body, *entries)
    assert arena.wake().status == "forecast" and len(model.requests) == 2


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return 1 / 0", "ZeroDivisionError: division by zero at mybot.py:4"),
        ("os._exit(3)", "the bot's process ended with code 3"),
        ("return (", "SyntaxError"),
        ('return {"m": 0.5}', "it skipped n"),
        ('return {"m": 0.5, "n": 1.7}', "it gave 1.7 for n, not a number from 0 to 1"),
        ('return {"m": 0.5, "n": float("nan")}', "it gave nan for n"),
        ("return [0.5, 0.5]", "forecast must return a dict by market id"),
        ('return models.ask("z", "?")', 'No model is named "z"'),
    ],
)
def test_a_faulty_bot_fails_that_attempt_with_the_reason(arena, body, reason):
    result = with_bot(arena, body).wake()
    assert result.status == "failed" and reason in result.error
    assert not arena.rows(Forecast) and not arena.faults()


def test_doctor_says_where_to_put_a_bot(user):
    user.configure(entrants=[{"name": "mine", "python": "nowhere:Bot"}])
    ran = user.attempt("doctor", "--yes")
    assert ran.code and "put it beside modelrank.toml" in " ".join(ran.out.split())


def test_a_service_is_sent_the_brief_and_its_token(world, serve, monkeypatch):
    monkeypatch.setenv("MY_BEARER", "a-long-secret")
    server = serve(saying(0.8, cost_usd=0.02))
    assert with_service(world, server, api_key_env="MY_BEARER").wake().bets == 2
    [request] = server.requests
    assert request.headers["authorization"] == "Bearer a-long-secret"
    sent = request.json
    assert sent.keys() == {"id", "now", "deadline", "mandate", "evidence", "markets"}
    assert (sent["now"], sent["deadline"]) == ("2026-01-01T00:00:00Z", "2026-01-01T00:03:00Z")
    market = {"id": "m", "question": "Will m happen?", "criteria": "", "price": 0.5}
    assert sent["markets"][0] == market | {"closes_at": "2026-01-31T00:00:00Z"}
    assert [x.usd for x in world.rows(DailySpend) if x.scope == "all"] == pytest.approx([0.02])
    assert not world.faults()


def test_a_repeat_has_the_same_id_and_an_answer_is_not_bought_twice(arena, serve):
    lower = dict(zip(LEVELS, range(1, 8), strict=True))
    replies = [Response("", 500), {"forecasts": [{"id": "x", "percentiles": lower}]}]
    server = serve(lambda _: replies.pop(0))
    with_service(arena, server)
    brief = QuantityBrief("How many?", "", Scale(), arena.clock.now())
    replies[1]["forecasts"][0]["id"] = brief.to_data()["markets"][0]["id"]
    entrant = entrant_named(arena.router.settings, "mine")
    answers = [entrant.answer(brief, Attempt(arena.router, "one", "trial")) for _ in range(3)]
    assert [x.status for x in answers] == ["error", "ok", "ok"]
    assert answers[2].value.values[0.5] == 4
    first, second = (request.json["id"] for request in server.requests)
    assert first == second


@pytest.mark.parametrize(
    ("reply", "reason", "cost"),
    [
        (saying(1.7, cost_usd=0.01), "it gave 1.7 for m, not a number from 0 to 1", 0.01),
        (saying("0.5"), "it gave '0.5' for m", None),
        (saying(0.5, cost_usd=-1), "cost_usd must be a number from 0", None),
        (lambda _: {"forecasts": [{"id": "m", "probability": 0.5}]}, "it skipped n", None),
        (lambda _: "<html>\0", "its reply is not a JSON object", None),
        (lambda _: " " * 1_100_000, "the reply is over 1 MB", None),
        (lambda _: Response("", 500), "HTTP 500", None),
    ],
)
def test_a_faulty_service_fails_that_attempt_with_the_reason(arena, serve, reply, reason, cost):
    result = with_service(arena, serve(reply)).wake()
    assert result.status == "failed" and reason in result.error
    assert [call.cost_usd for call in arena.rows(Call)] == [cost] and not arena.faults()


@pytest.mark.slow
def test_a_late_service_is_left_and_in_the_end_sits_out(arena, serve):
    over = Event()
    with_service(arena, serve(lambda _: over.wait() and {}), timeout_seconds=0.05)
    errors = []
    for _ in range(6):
        arena.pass_time(minutes=1)
        errors += [result.error for result in [arena.wake()] if result]
    over.set()
    assert errors == ["the service gave no answer within 0.05 s"] * 5


@pytest.mark.slow
def test_a_stated_cost_is_marked_and_wins_no_rank_in_value(user, model, serve, site):
    cheap = {"name": "cheap", "url": serve(saying(0.9, cost_usd=1e-6)).url}
    silent = {"name": "silent", "url": serve(saying(0.9)).url}
    rules = {"die": {"max_weight": 1, "min_weight": 1}, "panels": {"enabled": True}}
    user.configure(model.entry(), entrants=[cheap, silent], **rules)
    tape = user.tape([sighting(f"m{n}", day=2 + n, outcome="YES") for n in range(12)])
    printed = user.run("replay", tape).out
    board = user.run("board", "--json").json
    first, second, third = board["models"]
    assert [x["model"] for x in board["models"]] == ["small", "cheap", "silent"]
    assert second["resolved_per_usd"] > first["resolved_per_usd"] and second["cost_is_stated"]
    assert third["bets"] and third["resolved_per_usd"] is None
    assert [x["model"] for x in board["forecasters"]["models"] if x["on_frontier"]] == ["small"]
    assert "cheap‡" in printed and "cheap‡" in site(user).get("/").text


@pytest.mark.slow
def test_a_service_hides_no_cost_from_plans_estimates_and_what_ifs(user, model, serve):
    entry = {"name": "mine", "url": serve(saying(0.7, cost_usd=0.01)).url}
    user.configure(model.entry("a"), entrants=[entry], panels={"enabled": True})
    user.run("entrant", "try", "mine")
    planned = {row["model"]: row for row in user.run("plan", "--json").json["models"]}["mine"]
    assert planned["usd_a_day"] >= 0.01 * planned["panel_markets_a_day"] / 8 > 0
    tape = user.tape([sighting(f"m{n}", day=2 + n, outcome="YES") for n in range(2)])
    into = user.path / "replayed"
    told = user.run("replay", tape, "--into", into).err
    assert "Likely cost: about $" in told and "counts mine at $0.00125 a market" in told
    assert "$0.0114‡" in user.run("--home", into, "whatif").out


@pytest.mark.slow
def test_a_replay_asks_before_a_bot_spends_and_counts_it_once_tried(arena, model, monkeypatch):
    model.behaviour = lambda _: "0.7"
    body = 'return {x["id"]: float(models.ask("small", "?")) for x in brief["markets"]}'
    user = with_bot(arena, body, model.entry(compete=False), wakeup={"group_size": 2}).user
    tape = user.tape([sighting(f"m{n}", outcome="YES") for n in range(10)])
    replay = "replay", tape, "--into", user.path / "replayed"
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    declined = user.attempt(*replay)
    assert "any spending by mine" in declined.err and "Go ahead?" in declined.err
    assert not model.requests

    user.run("entrant", "try", "mine")
    stated = user.run(*replay, "--estimate").err
    assert f"Likely cost: about ${10 * CALL_USD:.3f} for" in stated and "leaves out" not in stated


@pytest.mark.slow
def test_a_bot_that_fails_on_panels_sits_out_too(user, model, serve):
    service = serve(lambda _: Response("", 500))
    entry = {"name": "mine", "url": service.url}
    user.configure(model.entry("a"), entrants=[entry], panels={"enabled": True})
    user.run("replay", user.tape([sighting(f"m{n}", day=2 + n) for n in range(12)]))
    assert len(service.requests) == 5
