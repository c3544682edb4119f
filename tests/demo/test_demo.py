"""The demo against a loopback stand-in for the user's Ollama."""

import re

import pytest

from modelrank.feeds.tape import read_tape
from modelrank.fleet.replay.inputs import SAMPLE_TAPE
from tests.support.home import UserHome
from tests.support.models import forecasting, price_of

SIZES = {"huge:70b": 9, "small:latest": 3, "embedder:latest": 1, "tiny:1b": 2}


@pytest.fixture
def ollama(serve, monkeypatch):
    def answer(request):
        if request.path == "/api/tags":
            local = [{"name": name, "size": size} for name, size in server.sizes.items()]
            return {"models": [*local, {"name": "far:cloud", "size": 0, "remote_host": "cloud"}]}
        body = request.json
        if request.path == "/api/show":
            return {"capabilities": ["embedding" if "embed" in str(body) else "completion"]}
        if request.path == "/api/generate":
            return {"done": True}
        text = forecasting(lambda market, _: round(100 - price_of(market)))(body)
        message = {"role": "assistant", "content": text}
        return {"message": message, "done": True, "prompt_eval_count": 700, "eval_count": 60}

    server = serve(answer)
    server.sizes = SIZES
    server.chats = lambda: [r.json for r in server.requests if r.path == "/api/chat"]
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://"))
    return server


@pytest.mark.slow
def test_the_demo_ranks_the_users_two_smallest_models_and_is_not_run_twice(user, ollama):
    user.write("modelrank.toml", "offline = true")
    ran = user.run("demo", "--whole")
    assert "no pick" in ran.out and "Watch it at http://127" in ran.err
    assert re.search(r"^small +\S+ \(\S+ to \S+\) ", ran.out, re.MULTILINE)
    board = user.board()
    assert set(board) == {"small", "tiny:1b"}
    assert all(row["bets"] and row["spend_usd"] > 0 for row in board.values())
    markets = user.export("markets")
    assert {market["status"] for market in markets} == {"paid"}
    assert {row["market"] for row in user.export("forecasts")} == {m["id"] for m in markets}
    assert len({row["strategy"] for row in user.export("forecasts")}) >= 66
    assert {row["cost_source"] for row in user.export("calls") if row["wakeup"]} == {"electricity"}
    assert all(chat["think"] is False and chat["format"] for chat in ollama.chats())
    user.run("audit")

    calls = len(ollama.chats())
    assert "Carrying on" in user.run("demo").err
    assert len(ollama.chats()) == calls and user.board() == board
    user.run("demo", "--again", "--model", "huge:70b")
    assert set(user.board()) == {"huge:70b"}


def test_the_short_demo_shows_bets_a_panel_an_event_and_payouts(user, ollama):
    user.write("modelrank.toml", "offline = true")
    ran = user.run("demo")
    assert re.findall(r"^(\d)\. ", ran.err, re.MULTILINE) == ["1", "2", "3"]
    assert len(ollama.chats()) == 12
    assert [bool(row["bets"]) for row in user.board().values()] == [True, True]
    assert {market["status"] for market in user.export("markets")} == {"paid"}
    assert {event["form"] for event in user.export("events")} == {"choice"}
    forecasters = user.run("board", "--json").json["forecasters"]["models"]
    assert [(row["markets"], row["groups"]) for row in forecasters] == [(36, 33), (36, 33)]
    said = " ".join(ran.out.split())
    assert "2 models forecast 36 settled questions. In each of 5 turns" in said
    assert f"They placed {len(user.export('bets'))} bets" in said and "get no pick" in said
    assert all(f"± {row['margin']:.4f}" in said for row in forecasters)
    assert "Add --again" in user.attempt("demo", "--whole").err


@pytest.mark.slow
def test_the_demo_leaves_a_home_in_use_alone(user, ollama, model):
    user.configure(model.entry())
    user.run("demo")
    assert model.requests == [] and not user.home.ledger_file.exists()
    assert set(UserHome(user.path / "demo").board()) == {"small", "tiny:1b"}


def test_offline_it_downloads_nothing_and_says_why(user, ollama):
    user.write("modelrank.toml", "offline = true")
    assert "It has: tiny:1b, small, huge:70b" in user.attempt("demo", "--model", "x").err
    ollama.sizes = {}
    ran = user.attempt("demo")
    assert ran.code == 1 and "272 MB" in ran.err and "offline = true" in ran.err


def test_the_tape_is_labelled_and_settled():
    tape = read_tape(SAMPLE_TAPE)
    assert "model-written" in SAMPLE_TAPE.read_text().splitlines()[0]
    assert 190 <= len(tape.endings) == len(tape.listings) <= 220
