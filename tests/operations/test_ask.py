"""One's own question."""

import json
import re
from threading import Barrier

import pytest

import modelrank
from tests.support.models import failure, forecasting
from tests.support.news import evidence_in

QUESTION = "Will Quillfeather swarm?"
ASK = "ask", QUESTION, "--closes", "2099-01-01", "--yes"
PERCENTS = {"a": 60, "b": 70, "c": 90}
TRIO = {"name": "trio", "models": list(PERCENTS), "combine": "mean"}


@pytest.fixture
def asker(user, model):
    model.behaviour = forecasting(lambda market, name: PERCENTS[name])
    return user.configure(*map(model.entry, PERCENTS), entrants=[TRIO])


def test_all_are_asked_at_once_with_evidence_and_no_price(user, model, news):
    together = Barrier(3, timeout=60)
    model.behaviour = forecasting(lambda _, name: (together.wait(), PERCENTS[name])[1])
    story = news.publish("Quillfeather bees are restless")
    user.configure(*map(model.entry, PERCENTS), evidence=news.settings("google_news"))
    found = user.run(*ASK, "--json", "--file", user.write("notes.md", "It swarmed in May.")).json
    assert found["probability"] == 0.7 and found["cost_usd"] == pytest.approx(3 * 0.0014)
    each = {"reason": "Because.", "cost_usd": pytest.approx(0.0014), "error": None}
    assert found["answers"] == [
        {"model": name, "probability": percent / 100, **each} for name, percent in PERCENTS.items()
    ]
    assert [(x["title"], x["url"]) for x in found["sources"]] == [
        ("notes.md", None),
        (story.title, story.url),
    ]
    for body in model.bodies:
        assert evidence_in(body)[0]["text"] == "It swarmed in May."
        assert not re.search("price|%", json.dumps(body["messages"]))


def test_the_cost_comes_before_anything_is_sent(asker, model, news):
    asker.configure(model.entry("a"), evidence=news.settings("exa"))
    assert re.search(r"about \$0\.01\d", asker.run(*ASK, "--estimate").err)
    with pytest.raises(modelrank.ModelRankError, match=r"about \$0\.01\d.*spend=True"):
        modelrank.ask(QUESTION, closes="2099-01-01", home=asker.path)
    assert not model.requests and not news.requests


@pytest.mark.slow
def test_a_named_ensemble_answers_at_its_whole_cost(asker):
    found = modelrank.ask(
        QUESTION, closes="2099-01-01", entrants=["trio"], home=asker.path, spend=True
    )
    assert found == asker.run(*ASK, "--entrant", "trio", "--json").json
    assert found["probability"] == pytest.approx(2.2 / 3)
    assert found["answers"][0]["cost_usd"] == pytest.approx(3 * 0.0014)


@pytest.mark.slow
def test_it_reaches_no_board_page_or_download(asker, site, tmp_path):
    assert "Median of 4 answers: 72%" in asker.run(*ASK).out
    board = asker.run("board", "--json", "--all-time").json
    assert not board["spend_usd"] and not board["decisions"]
    assert not any(row["spend_usd"] or row["calls"] for row in board["models"])
    assert {call["purpose"] for call in asker.export("calls")} == {"ask"}
    visitor = site(asker)
    for table in ("calls", "transcripts", "markets", "forecasts", "tape"):
        assert visitor.get(f"/downloads/{table}.csv").text.count("\n") == 1
    asker.run("publish", tmp_path / "out")
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(b"Quillfeather" in path.read_bytes() for path in files)
    asker.run("audit")


def test_a_failure_is_named_and_the_rest_still_answer(asker, model):
    answer = model.behaviour
    model.behaviour = lambda body: failure(400, "Broken") if body["model"] == "c" else answer(body)
    found = asker.run(*ASK, "--json", "--model", "a", "--model", "b", "--model", "c").json
    assert found["probability"] == pytest.approx(0.65)
    assert found["answers"][2]["probability"] is None and "Broken" in found["answers"][2]["error"]


def test_the_cap_holds(asker, model):
    ran = asker.configure(model.entry("a"), budget={"usd_per_day": 1e-6}).attempt(*ASK)
    assert ran.code == 1 and "No entrant answered" in ran.err and not model.requests


@pytest.mark.slow
def test_options_are_pooled_into_one_distribution(asker, model):
    said = {"a": (80, 10, 10), "b": (10, 80, 10), "c": (20, 20, 60)}
    model.behaviour = lambda body: json.dumps(
        {"e1": {"reason": "So.", **dict(zip(("o1", "o2", "o3"), said[body["model"]], strict=True))}}
    )
    asked = *ASK, "--option", "May", "--option", "June", "--option", "Never"
    found = asker.configure(*map(model.entry, said)).run(*asked, "--json").json
    assert found["options"] == pytest.approx({"May": 0.4, "June": 0.4, "Never": 0.2})
    assert re.search(r"Never +20% +10% +10% +60%", asker.run(*asked).out)
    assert not re.search(r"price|\bnan\b", json.dumps(model.bodies))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("form", "write", "words"),
    [
        (("--unit", "kg"), float, "11 kg, and 80% likely from 9 kg to 13 kg"),
        (("--date",), "2099-01-{:02}".format, "2099-01-11, and 80% likely from 2099-01-09 to"),
    ],
)
def test_a_number_or_a_date_gets_the_median_of_each_percentile(asker, model, form, write, words):
    keys = "p5", "p10", "p25", "p50", "p75", "p90", "p95"
    model.behaviour = lambda body: json.dumps(
        {key: write(PERCENTS[body["model"]] // 10 + n) for n, key in enumerate(keys, 1)}
    )
    assert f"Median of 4 answers: {words}" in asker.run(*ASK, *form).out
    assert asker.run(*ASK, *form, "--json").json["answers"][3]["percentiles"]["p95"] == write(14)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("ask", QUESTION), "Say when the question closes"),
        (("ask", " ", "--closes", "2099-01-01"), "Give a question"),
        ((*ASK, "--closes", "2001-01-01"), "has passed"),
        ((*ASK, "--closes", "03/04/2099"), "day or the month first"),
        ((*ASK, "--entrant", "z"), "a, b, c, trio"),
        ((*ASK, "--option", "May", "--option", "may"), "no two alike"),
        ((*ASK, "--unit", "kg", "--date"), "only one of them"),
        ((*ASK, "--expect", 1, 2), "Give its unit too"),
        ((*ASK, "--unit", "kg", "--expect", 2, 1), "the lower one first"),
        ((*ASK, "--strategy", "z"), 'No mandate has the id "z"'),
        ((*ASK, "--file", "missing.md"), "cannot be read"),
        ((*ASK, "--criteria", "word " * 30_000), "too long"),
    ],
)
def test_a_bad_question_costs_nothing(asker, model, arguments, cause):
    ran = asker.attempt(*arguments)
    assert ran.code == 1 and cause in ran.err and not model.requests
