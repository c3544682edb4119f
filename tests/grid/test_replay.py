"""`grid replay`, and the terminal's views of what it leaves."""

import csv
import io
from collections import Counter

import pytest
from sqlalchemy import text

from modelrank.fleet.replay.lock import only_replay_in
from modelrank.grid.cells import CELLS
from modelrank.ledger import meta
from modelrank.ledger.database import Ledger
from tests.support.browser import words
from tests.support.grid import answer, chart_reader, walk, write_candles
from tests.support.models import failure

GRID = {"instruments": ["BTC"], "chart_candles": 5, "calls_per_model": 1}


@pytest.fixture
def replay(user, model):
    model.behaviour = chart_reader
    user.configure(model.entry("trend", attempts=1), model.entry("fade", attempts=1), grid=GRID)
    candles = write_candles(user.path / "candles", walk(24 * 65))
    return lambda *flags: user.attempt("grid", "replay", candles, *flags)


def test_a_few_slots_fill_all_nine_cells_and_score_like_their_export(replay, user, model):
    ran = replay("--slots", 2)
    assert "2 slots from 2024-02-01T00:00:00Z" in ran.err
    assert "for up to 20 calls" in ran.err
    board = user.run("grid", "board", "--json").json
    assert all(cell["outlook"]["n"] == 2 and cell["accuracy"]["n"] for cell in board["cells"])
    calls = user.write("calls.csv", user.run("grid", "export", "calls").out)
    again = user.run("grid", "score", calls, "--candles", user.path / "candles", "--json").json
    assert [(m["model"], m["profit"], m["accuracy"], m["spend_usd"]) for m in again["models"]] == [
        (m["model"], m["profit"], m["accuracy"]["value"], m["spend_usd"]) for m in board["models"]
    ]
    assert replay("--slots", 2).out == ran.out
    assert replay("--slots", 3).code == 0
    assert len(model.requests) == 22


def test_every_view_prints(replay, user, model):
    replay("--slots", 1)
    for view in ("outlook", "cells", "council"):
        out = user.run("grid", view, "--instrument", "btcusdt").out
        assert all(f"{cell.horizon} on {cell.timeframe}" in out for cell in CELLS)
    assert "Discrimination" in user.run("grid", "calibration").out
    assert "The first epoch." in user.run("grid", "epochs").out
    assert "still open: 18" in user.run("grid", "snapshot", "2024-02-01").out
    shown = user.run("grid", "question", "BTC", "1h-1h").out
    assert model.bodies[0]["messages"][0]["content"] in shown
    assert chart_reader(model.bodies[0]) in shown
    for table, rows in (("models", 2), ("cells", 9), ("calibration", 24)):
        assert len(list(csv.DictReader(io.StringIO(user.run("grid", "export", table).out)))) == rows


def calls_in(user, *flags):
    rows = csv.DictReader(io.StringIO(user.run("grid", "export", "calls", *flags).out))
    return Counter((row["model"], row["slot"][8:13]) for row in rows)


@pytest.mark.slow
def test_a_replays_last_days_are_those_that_were_asked(replay, user):
    replay("--slots", 1)
    replay("--from", "2024-02-10", "--slots", 1)
    # The two calls on the next month are still open when the candles end.
    assert calls_in(user, "--days", 7) == {("trend", "10T00"): 7, ("fade", "10T00"): 7}
    assert "calls asked from 2024-02-03" in user.run("grid", "board", "--days", 7).out


@pytest.mark.slow
def test_an_epoch_holds_the_calls_that_were_asked_in_it(replay, user, model):
    replay("--slots", 1)
    user.configure(model.entry("trend"), grid=GRID)
    replay("--slots", 2)
    assert calls_in(user, "--epoch", 1) == {("trend", "01T00"): 9, ("fade", "01T00"): 9}
    assert calls_in(user, "--epoch", 2) == {("trend", "01T01"): 1}


@pytest.mark.slow
def test_no_later_replay_moves_a_call_or_a_figure_of_an_earlier_epoch(replay, user, model):
    def first_epoch():
        found = user.run("grid", "board", "--epoch", 1, "--json").json
        return found["banks"], found["models"], found["cells"]

    replay("--from", "2024-02-01 05:00", "--slots", 2)
    before = first_epoch()
    user.configure(*map(model.entry, ("trend", "fade", "new")), grid=GRID)
    replay("--from", "2024-02-01 05:00", "--slots", 3)
    replay("--from", "2024-02-01 01:00", "--slots", 1)

    old, everyone = ("trend", "fade"), ("trend", "fade", "new")
    assert set(calls_in(user, "--epoch", 1)) == {(m, f"01T0{h}") for m in old for h in (5, 6)}
    assert set(calls_in(user, "--epoch", 2)) == {("new", "01T05"), ("new", "01T06")} | {
        (name, f"01T0{hour}") for name in everyone for hour in (1, 7)
    }
    assert first_epoch() == before
    second = user.run("grid", "board", "--epoch", 2, "--json").json
    assert second["banks"] == {m["model"]: 10_000 + m["profit"] for m in second["models"]}


@pytest.mark.slow
def test_an_epoch_stored_by_an_earlier_release_keeps_its_calls(replay, user, model):
    replay("--from", "2024-02-01 05:00", "--slots", 1)
    with Ledger(user.home.ledger_url) as ledger, ledger.write() as session:
        session.execute(text("UPDATE grid_epochs SET after_forecast_id = NULL"))
    user.configure(*map(model.entry, ("trend", "fade", "new")), grid=GRID)
    replay("--from", "2024-02-01 05:00", "--slots", 1)
    assert set(calls_in(user, "--epoch", 1)) == {("trend", "01T05"), ("fade", "01T05")}
    assert set(calls_in(user, "--epoch", 2)) == {("new", "01T05")}


@pytest.mark.slow
def test_edited_scoring_is_an_epoch_at_once_and_the_site_keeps_the_chosen_one(
    replay, user, model, site
):
    model.behaviour = lambda body: answer("short", tp=2, sl=1)
    replay("--from", "2024-02-01 05:00", "--slots", 1)
    user.configure(
        *map(model.entry, ("trend", "fade")), grid=GRID | {"scoring": {"fee_percent": 1}}
    )
    change = "scoring.fee_percent: 0.05 became 1.0."
    assert change in user.run("grid", "epochs").out
    client = site(user)
    assert f"Epoch 2 began on 2024-03-02 05:00 with this change: {change}" in words(client, "/grid")
    assert "Only the calls asked in epoch 1 of 2" in words(client, "/grid?epoch=1")
    links = client.get("/grid?epoch=1").text
    assert 'href="/grid?days=7&amp;epoch=1"' in links
    assert 'href="/grid?epoch=1&amp;instrument=BTC"' in links
    assert "short 70 · −2% / +1%" in words(client, "/grid/calls?epoch=1")
    replay("--from", "2024-02-01 05:00", "--slots", 2)
    assert [e["reason"] for e in client.get("/api/grid/epochs").json()["items"]][1:] == [change]


@pytest.mark.slow
def test_a_price_that_an_earlier_release_took_for_a_distance_is_invalid(replay, user):
    replay("--slots", 1)
    with Ledger(user.home.ledger_url) as ledger, ledger.write() as session:
        session.execute(text("UPDATE grid_forecasts SET take_profit_pct = 65000"))
    board = user.run("grid", "board", "--json").json
    assert [(row["invalid"], row["profit"]) for row in board["models"]] == [(9, 0), (9, 0)]
    assert "up to 100" in user.run("grid", "question", "BTC", "1h-1h").out


@pytest.mark.slow
def test_a_past_time_shows_only_what_had_settled(replay, user):
    replay("--slots", 1)
    cells = user.run("grid", "cells", "--at", "2024-02-02", "--json").json["cells"]
    assert [cell["accuracy"]["n"] for cell in cells] == [2] * 5 + [0] * 4


@pytest.mark.slow
def test_the_budget_stops_a_replay_and_it_resumes_without_paying_twice(replay, user, model):
    user.configure(
        model.entry("trend", max_output_tokens=100), grid=GRID, budget={"usd_per_day": 0.007}
    )
    stopped = replay("--slots", 2)
    assert (stopped.code, 0 < len(model.requests) < 9) == (1, True)
    assert "the same command resumes" in stopped.err
    user.configure(model.entry("trend"), grid=GRID)
    assert replay("--slots", 2).code == 0
    [row] = user.run("grid", "board", "--json").json["models"]
    assert (len(model.requests), row["accuracy"]["n"], row["absent"]) == (10, 10, 0)


@pytest.mark.slow
def test_a_model_dropped_at_a_budget_stop_does_not_keep_later_rows_unsealed(replay, user, model):
    trend, fade = (model.entry(name, max_output_tokens=100) for name in ("trend", "fade"))
    user.configure(trend, fade, grid=GRID, budget={"usd_per_day": 0.007})
    assert replay("--slots", 2).code == 1
    user.configure(trend, grid=GRID)
    assert replay("--slots", 2).code == 0

    with Ledger(user.home.ledger_url) as ledger, ledger.write() as session:
        session.execute(text("UPDATE grid_forecasts SET side = -side WHERE id = 19"))

    assert "grid_forecasts" in user.attempt("audit").out


@pytest.mark.slow
def test_it_stops_if_nobody_answers_and_goes_on_if_somebody_does(replay, user, model):
    model.behaviour = lambda body: failure(400, "bad model")
    assert "No model answered at 2024-02-01T00:00:00Z" in replay("--slots", 2).err
    model.behaviour = lambda body: failure(400) if body["model"] == "fade" else answer()
    assert "10 not scored: fade" in replay("--slots", 2).err
    assert [m["absent"] for m in user.run("grid", "board", "--json").json["models"]] == [0, 10]


@pytest.mark.slow
def test_a_payload_is_not_sent_to_a_window_that_would_cut_it(replay, user, model):
    user.configure(model.entry("trend"), model.entry("tiny", context_tokens=300), grid=GRID)
    assert "tiny: the payload and the answer may not fit" in replay("--slots", 1).err
    assert {body["model"] for body in model.bodies} == {"trend"}


@pytest.mark.slow
def test_a_replay_never_enters_a_live_ledger(replay, user, model, tmp_path):
    with Ledger(user.home.ledger_url) as ledger, ledger.write() as session:
        meta.claim(session, "live")
    assert "--into" in replay().err
    user.configure(model.entry("trend"), grid=GRID | {"scoring": {"bank": 500}})
    assert replay("--from", "2024-02-01 01:00", "--slots", 1, "--into", tmp_path / "r").code == 0
    assert (
        user.run("grid", "board", "--json", "--home", tmp_path / "r").json["rules"]["bank"] == 500
    )


def test_a_folder_takes_one_replay_at_a_time(replay, user, model):
    with only_replay_in(user.path):
        assert "Another replay is running" in replay("--slots", "1").err
    assert not model.bodies


@pytest.mark.slow
def test_other_candles_are_not_mixed_into_a_replay(replay, user):
    replay("--from", "2024-02-01 01:00", "--slots", 1)
    write_candles(user.path / "candles", walk(24 * 65, seed=1))
    assert "another BTC 1h candle" in replay("--slots", 1).err


def test_an_estimate_or_a_bad_range_asks_nobody(replay, model):
    assert "Likely cost: about $" in replay("--estimate").err
    assert "The candles run from 2024-01-01T01:00:00Z" in replay("--from", "2030-01-01").err
    assert replay("--from", "someday").code == 2
    assert not model.requests


@pytest.mark.slow
def test_ollama_gets_the_same_payload_and_only_distances_above_zero(replay, user, model, serve):
    said = {"role": "assistant", "content": answer()}
    ollama = serve(lambda request: {"model": "x", "message": said, "done": True})
    local = {"name": "local", "model": "ollama_chat/x", "api_base": ollama.url}
    user.configure(model.entry("trend"), local, grid=GRID)
    assert "2 ok" in replay("--from", "2024-02-01 01:00", "--slots", 1).err
    [sent] = [request.json for request in ollama.requests if request.path == "/api/chat"]
    assert sent["messages"][0]["content"] == model.bodies[0]["messages"][0]["content"]
    assert min(sent["format"]["properties"]["stopLossPct"]["enum"]) > 0


@pytest.mark.slow
def test_a_question_shows_only_the_newest_answer_of_a_model_that_was_asked_again(
    replay, user, model
):
    model.behaviour = lambda body: failure(400) if body["model"] == "fade" else answer()
    replay("--slots", 1)
    model.behaviour = chart_reader
    replay("--slots", 1)
    answers = user.run("grid", "question", "BTC", "1h-1h", "--json").json["answers"]
    assert sorted((x["model"], x["error"]) for x in answers) == [("fade", None), ("trend", None)]
