"""Each form, answered badly by each kind of entrant, and mended alike for all."""

import json

import pytest

import modelrank
from modelrank.forms.quantity import LEVELS
from tests.support.events import option, rung
from tests.support.models import events_in, forecasting

NAMES = ["plain", "pair", "scout", "class", "service"]
ANSWERING = """
def view(market):
    if "percentiles" in market:
        write = "2099-01-{:02}".format if market["unit"] == "date" else float
        return {"percentiles": dict(zip(market["percentiles"], map(write, range(7, 0, -1))))}
    return {"probability": 0.9 if market["event"]["label"][-1] in "B2" else 0.6}


class Bot:
    def forecast(self, brief, models):
        return {market["id"]: view(market) for market in brief["markets"]}
"""


def falling(body):
    """As the bots answer: 60% and then 90%, or percentiles in the wrong order."""
    if events_in(body):
        return forecasting(lambda leg, _: 90 if leg["outcome"][-1] in "B2" else 60)(body)
    write = "2099-01-{:02}".format if "YYYY-MM-DD" in json.dumps(body["messages"]) else float
    return json.dumps(dict(zip(LEVELS, map(write, range(7, 0, -1)), strict=True)))


@pytest.fixture
def all_kinds(user, model, serve):
    bot = {}
    exec(ANSWERING, bot)

    def service(request):
        return {"forecasts": [{"id": x["id"], **bot["view"](x)} for x in request.json["markets"]]}

    model.behaviour = falling
    user.write("mybot.py", ANSWERING)
    entrants = [
        {"name": "pair", "models": ["plain", "other"]},
        {"name": "scout", "models": ["plain"], "research": True},
        {"name": "class", "python": "mybot:Bot"},
        {"name": "service", "url": serve(service).url},
    ]
    models = model.entry("plain"), model.entry("other", compete=False)
    return user.configure(*models, entrants=entrants, panels={"enabled": True})


def ask(user, **form):
    return modelrank.ask("What of it?", closes="2099-02-01", home=user.path, spend=True, **form)


@pytest.mark.parametrize(
    ("form", "field", "expected"),
    [
        ({"options": ["A", "B"]}, "options", {"A": 0.4, "B": 0.6}),
        ({"unit": "kg"}, "percentiles", {key: n for n, key in enumerate(LEVELS, 1)}),
        ({"date": True}, "percentiles", {key: f"2099-01-0{n}" for n, key in enumerate(LEVELS, 1)}),
    ],
)
def test_ask_mends_the_answer_of_every_kind(all_kinds, form, field, expected):
    found = ask(all_kinds, **form)
    told = [(x["model"], x["error"], x["mended"]) for x in found["answers"]]
    assert told == [(name, None, True) for name in NAMES]
    assert [x[field] for x in [found, *found["answers"]]] == [pytest.approx(expected)] * 6


@pytest.mark.slow
def test_a_panel_of_every_kind_answers_a_choice_and_a_ladder(all_kinds):
    legs = [option("A", outcome="NO"), option("B", outcome="YES")]
    legs += [rung(1, day=2, outcome="YES"), rung(2, day=2, outcome="NO")]
    all_kinds.run("replay", all_kinds.tape(legs))
    seated = [row for row in all_kinds.export("event-answers") if row["on_panel"] == "true"]
    for form, mended in (("choice", [0.4, 0.6]), ("ladder", [0.75, 0.75])):
        said = {x["model"]: json.loads(x["probabilities"]) for x in seated if x["form"] == form}
        assert said == dict.fromkeys(NAMES, pytest.approx(mended))
    board = all_kinds.board()
    for name in NAMES:
        assert board[name]["mended_answers"] == board[name]["event_answers"] >= 2, name
        assert 0.15 <= board[name]["mended_by"] <= 0.3
    replies = {row["model"]: row["reply"] for row in all_kinds.export("transcripts")}
    assert '"said": 0.9' in replies["class"] and '"said": 0.9' in replies["service"]


@pytest.mark.parametrize("wrong", [5e6, "5 miles"])
def test_a_number_in_another_unit_is_asked_for_once_more(user, model, wrong):
    def answer(body):
        is_repair = len(body["messages"]) > 2
        return json.dumps(dict.fromkeys(LEVELS, 5 if is_repair and body["model"] == "a" else wrong))

    model.behaviour = answer
    user.configure(model.entry("a"), model.entry("b"))
    learnt, stubborn = ask(user, unit="tonnes", expect=(1, 20))["answers"]
    values = list(learnt["percentiles"].values())
    assert values == sorted(set(values)) == pytest.approx([5] * 7, rel=1e-4)
    assert "in tonnes" in stubborn["error"] and len(model.bodies) == 4
