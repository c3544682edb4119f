"""A record holds the answers of one model, under one setup."""

import json

import pytest

from modelrank.config.clock import SystemClock
from modelrank.fleet.live.loading import Loader
from modelrank.router.served import same_model
from tests.support.models import completion, forecasting
from tests.support.server import Response

BOT = """
from helper import VIEW

class Bot:
    def forecast(self, brief, models):
        return {market["id"]: VIEW for market in brief["markets"]}
"""


@pytest.fixture
def database_url():
    return None


@pytest.fixture
def wake(world, model, monkeypatch):
    """`wake(*names)` runs one wakeup, whose replies bear these names, and then the last again."""
    monkeypatch.setattr(SystemClock, "now", lambda _: world.clock.now())

    def run(*names):
        names = list(names or ["loopback"])

        def reply(body):
            name = names.pop(0) if len(names) > 1 else names[0]
            return Response(completion(forecasting(70)(body)).body | {"model": name})

        model.behaviour = reply
        world.pass_time(minutes=1)
        world.offer(f"m{len(world.user.export('markets'))}")
        return world.wake().status

    return run


def answered(world):
    """By record, the wakeups that it answered."""
    rows = [row["model"] for row in world.user.export("wakeups") if row["status"] == "forecast"]
    return {label: rows.count(label) for label in rows}


def status(world):
    return " ".join(world.user.attempt("status").out.split())


@pytest.mark.slow
def test_other_params_start_a_record_and_the_old_ones_resume_theirs(world, model, wake):
    for params in ({}, {"temperature": 0.3}, {"temperature": 0.3, "timeout": 5}, {}):
        world.configure(model.entry(params=params))
        wake()
    assert answered(world) == {"small": 2, "small (openai/small, temperature=0.3)": 2}
    assert list(world.user.board()) == ["small"]
    assert [row["setup"] for row in world.user.export("models")] == ["", "temperature=0.3"]


def test_a_members_params_start_a_record_for_its_recipe(world, model, wake):
    recipe = [{"name": "pair", "models": ["small"], "samples": 2}]
    for params in ({}, {"top_p": 0.5}):
        world.configure(model.entry(params=params, compete=False), entrants=recipe)
        wake()
    assert sorted(answered(world).values()) == [1, 1]


def test_no_text_of_the_params_is_shown_and_a_pause_outlives_an_edit(world, model):
    world.configure(model.entry())
    world.user.run("pause", "--model", "small")
    world.configure(model.entry(params={"extra_body": {"hint": "private words"}}))
    assert "private" not in json.dumps(world.user.export("models"))
    world.offer("a")
    assert world.wake() is None


@pytest.mark.parametrize(("version", "records"), [({}, 3), ({"version": 1}, 1)])
def test_an_edit_to_a_bots_code_starts_a_record_unless_it_has_a_version(world, version, records):
    edits = [
        ("mybot.py", BOT),
        ("mybot.py", f"# A remark.\n{BOT}\n".replace("\n", "\r\n")),
        ("unrelated.py", "VIEW = 1"),
        ("helper.py", "VIEW = 0.75"),
        ("mybot.py", BOT.replace(": VIEW", ": 1 - VIEW")),
    ]
    world.user.write("helper.py", "VIEW = 0.7")
    for name, text in edits:
        world.user.write(name, text)
        world.configure(entrants=[{"name": "mine", "python": "mybot:Bot", **version}])
    assert len(world.user.export("models")) == records


@pytest.mark.slow
@pytest.mark.parametrize(("version", "in_pool"), [({}, [0, 0, 1, 0]), ({"version": 1}, [0] * 4)])
def test_a_bot_follows_the_params_of_the_models_that_it_has_called(world, model, version, in_pool):
    def record(used, unused):
        models = [model.entry(x, params=y, compete=False) for x, y in (("a", used), ("b", unused))]
        world.configure(*models, entrants=[{"name": "mine", "python": "mybot:Bot", **version}])
        own = [row for row in world.user.export("models") if row["model"].startswith("mine")]
        return [row["in_pool"] for row in own].index("true")

    code = "class Bot:\n    def forecast(self, brief, models):\n        return models.forecast('a')"
    world.user.write("mybot.py", code)
    record({}, {})
    world.offer("m")
    assert world.wake().status == "forecast"
    warm = {"temperature": 1}
    assert [record({}, {}), record({}, warm), record(warm, warm), record({}, warm)] == in_pool


def test_a_running_fleet_notices_an_edit_to_what_a_bot_imports(world):
    world.user.write("mybot.py", BOT)
    world.user.write("helper.py", "VIEW = 0.7")
    world.configure(entrants=[{"name": "mine", "python": "mybot:Bot"}])
    loader = Loader(world.user.home, world.ledger, world.clock, (), once=False)
    world.user.write("helper.py", "VIEW = 0.75")
    loader.refresh()
    loader.refresh()
    assert [row["in_pool"] for row in world.user.export("models")] == ["false", "true"]


@pytest.mark.parametrize(
    ("asked", "served", "same"),
    [
        ("openai/gpt-4o-mini", "gpt-4o-mini-2024-07-18", True),
        ("gpt-4o-2024-08-06", "gpt-4o-2024-11-20", True),
        ("openrouter/anthropic/claude-haiku-4.5", "claude-haiku-4-5-20251001", True),
        ("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5", True),
        ("mistral/mistral-large-latest", "mistral-large-2411", True),
        ("gemini/gemini-2.0-flash", "models/gemini-2.0-flash-001", True),
        ("ollama_chat/qwen3", "qwen3:latest", True),
        ("gpt-4o-mini", "gpt-4o", False),
        ("claude-opus-4-5", "claude-opus-4-6", False),
        ("qwen3:8b", "qwen3:32b", False),
    ],
)
def test_a_dated_snapshot_is_the_same_model(asked, served, same):
    assert same_model(asked, served) == same


def test_a_model_that_answers_in_anothers_place_is_named(world, model, wake):
    world.configure(model.entry("mini", model="openai/gpt-4o-mini"))
    assert wake("gpt-5.4") == "forecast"
    assert list(world.user.board()) == ["mini (served by gpt-5.4)"]
    assert [row["served"] for row in world.user.export("calls")] == ["gpt-5.4"]
    assert "asks for openai/gpt-4o-mini, but gpt-5.4 answers" in status(world)


@pytest.mark.slow
@pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
def test_an_alias_that_moves_goes_on_under_a_new_record(world, model, wake):
    world.configure(model.entry("smart"))
    assert [wake("alpha-1"), wake("alpha-1-2026-03-01")] == ["forecast", "forecast"]
    assert [wake("alpha-2"), wake("alpha-2")] == ["failed", "forecast"]
    assert answered(world) == {"smart (openai/smart)": 2, "smart (served by alpha-2)": 1}
    assert list(world.user.board()) == ["smart (served by alpha-2)"]
    assert "2 replies for smart came from alpha-2" in status(world)

    assert [wake("alpha-1"), wake("alpha-1")] == ["failed", "forecast"]
    assert answered(world) == {"smart": 3, "smart (openai/smart, served by alpha-2)": 1}
    assert [row["served"] for row in world.user.export("models")] == ["alpha-1", "alpha-2"]
    assert world.faults() == []


@pytest.mark.slow
def test_one_stray_reply_is_asked_again_and_starts_no_record(world, model, wake):
    world.configure(model.entry("smart"))
    assert [wake("alpha-1"), wake("fallback", "alpha-1")] == ["forecast", "forecast"]
    assert answered(world) == {"smart": 2}
    calls = [(row["served"], row["status"]) for row in world.user.export("calls")]
    assert calls == [("alpha-1", "ok"), ("fallback", "error"), ("alpha-1", "ok")]


@pytest.mark.slow
def test_a_recipe_follows_its_member(world, model, wake):
    recipe = [{"name": "own", "models": ["smart"]}]
    world.configure(model.entry("smart", compete=False), entrants=recipe)
    assert [wake("alpha-1"), wake("alpha-2"), wake("alpha-2")] == ["forecast", "failed", "forecast"]
    assert list(world.user.board()) == ["own (served by alpha-2)"]
    assert sorted(answered(world).values()) == [1, 1]


@pytest.mark.slow
def test_a_new_record_brings_no_new_room_under_the_models_own_cap(world, model, wake):
    world.configure(model.entry("smart", usd_per_day=1))
    assert [wake("alpha-1"), wake("alpha-2"), wake("alpha-2")] == ["forecast", "failed", "forecast"]
    (smart,) = world.user.attempt("status", "--json").json["models"]
    assert smart["spent_usd"] == pytest.approx(4 * 0.0014)
