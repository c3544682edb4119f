from threading import Barrier, Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelrank.config.entrants import EntrantSettings, Recipe
from modelrank.config.errors import InputError
from modelrank.entrants import pool
from modelrank.entrants.ensemble import pooled
from modelrank.ledger.tables import Call, DailySpend, Forecast, Model, Reservation
from modelrank.router import spend
from tests.support.entrants import CALL_USD, VIEWS, members, own_view, trio
from tests.support.fleet import PATIENCE, Rig, until
from tests.support.home import ROOT, sighting
from tests.support.models import failure, markets_in


def spent(world):
    return sum(row.usd for row in world.rows(DailySpend) if row.scope == "all")


@pytest.mark.slow
def test_an_ensemble_asks_all_at_once_trades_on_the_median_and_bears_every_bill(world, model):
    world.configure(*members(model), entrants=[trio(samples=2)]).offer("m")
    all_in_flight = Barrier(6, timeout=PATIENCE)
    model.behaviour = lambda body: (all_in_flight.wait(), own_view(body))[1]
    assert world.wake().status == "forecast"
    assert [row.raw for row in world.rows(Forecast)] == [0.7]
    costs = {row.name: spend.per_answer(row) for row in world.rows(Model)}
    assert costs == {"trio": pytest.approx(6 * CALL_USD), "a": None, "b": None, "c": None}
    [row] = world.user.board().values()
    assert (row["model"], row["calls"]) == ("trio", 1)
    assert row["spend_usd"] == pytest.approx(6 * CALL_USD) == spent(world)
    [taped] = [x for x in world.user.export("tape") if x["model"]]
    assert (taped["model"], float(taped["cost_usd"])) == ("trio", pytest.approx(6 * CALL_USD))
    calls = {(x["model"], x["entrant"]) for x in world.user.export("calls")}
    assert calls == {(name, "trio") for name in (*VIEWS, "trio")}
    assert not world.faults()


def test_the_mean_extremized_with_no_price_and_other_instructions(arena, model):
    arena.user.write("terse.md", "Be {terse}.")
    recipe = trio(combine="mean", extremize=2, show_price=False, instructions="terse.md")
    arena.configure(*members(model), entrants=[recipe]).offer("m")
    arena.wake()
    odds = (2.2 / 0.8) ** 2
    assert arena.rows(Forecast)[0].raw == pytest.approx(odds / (1 + odds))
    told = model.bodies[0]["messages"][0]["content"]
    assert told.startswith("Be {terse}.\n") and "Forecast whatever comes." in told
    assert "price" not in markets_in(model.bodies[0])["m1"]


def test_the_kind_of_entrant_that_the_manual_adds_answers(arena, model, monkeypatch):
    manual = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    example = {}
    exec(manual.rpartition("```python")[2].partition("```")[0], example)
    monkeypatch.setattr(pool, "Ensemble", lambda recipe, _: example["Fallback"](recipe))
    arena.configure(*members(model), entrants=[trio()]).offer("m")
    model.behaviour = lambda body: failure(500) if body["model"] == "a" else own_view(body)
    arena.wake()
    assert [body["model"] for body in model.bodies] == ["a", "b"]
    assert arena.rows(Forecast)[0].raw == VIEWS["b"] / 100


@given(st.lists(st.floats(0, 1), min_size=1, max_size=9), st.floats(0.1, 10))
def test_pooling_treats_yes_and_no_alike(chances, extremize):
    chances = [round(chance, 2) for chance in chances]
    for combine in ("median", "mean"):
        assert min(chances) <= pooled(chances, combine) <= max(chances)
        against = pooled([1 - chance for chance in chances], combine, extremize)
        assert pooled(chances, combine, extremize) + against == pytest.approx(1)


@pytest.mark.parametrize(("broken", "status", "calls"), [("c", "forecast", 4), ("bc", "failed", 5)])
def test_it_needs_more_than_half_and_pays_for_those_that_fail(arena, model, broken, status, calls):
    arena.configure(*members(model), entrants=[trio()]).offer("m")
    model.behaviour = lambda body: "No idea." if body["model"] in broken else own_view(body)
    result = arena.wake()
    assert result.status == status
    assert [x.raw for x in arena.rows(Forecast)] == ([0.65] if broken == "c" else [])
    assert broken == "c" or "only 1 of 3 members answered (b: there is no" in result.error
    assert arena.user.board()["trio"]["spend_usd"] == pytest.approx(calls * CALL_USD)


def test_a_member_of_unknown_price_leaves_the_whole_cost_unknown(arena, model):
    a, b, _ = members(model)
    c = model.entry("c", compete=False, input_usd_per_million=None, output_usd_per_million=None)
    arena.configure(a, b, c, entrants=[trio()]).offer("m")
    arena.wake()
    assert arena.user.board()["trio"]["spend_usd"] is None


def test_it_is_not_rolled_without_most_of_its_members(arena, model):
    arena.configure(*members(model), entrants=[trio()]).offer("m", "n")
    arena.user.run("pause", "--model", "a")
    arena.user.run("pause", "--model", "b")
    assert arena.wake() is None
    arena.user.run("resume", "--model", "b")
    assert arena.wake().status == "forecast" and arena.rows(Forecast)[0].raw == 0.8


@pytest.mark.slow
def test_the_cap_holds_with_all_members_in_flight(arena, model):
    """Each call sets aside over $0.001 and costs $0.0014, so the cap has room for three."""
    entries = members(model, max_output_tokens=250)
    rules = {"entrants": [trio(samples=4)], "wakeup": {"stale_minutes": 2000}}
    arena.configure(*entries, budget={"usd_per_day": 0.005}, **rules).offer("m")
    assert arena.wake().status == "waiting"
    assert len(model.requests) == 3 and spent(arena) == pytest.approx(3 * CALL_USD)
    arena.configure(*entries, budget={"usd_per_day": 5}, **rules)
    assert arena.wake().status == "forecast" and len(model.requests) == 12
    assert not arena.faults()


@pytest.mark.slow
def test_a_worker_killed_in_the_middle_pays_for_no_stored_reply_again(user):
    with Rig(user, 1, markets=2, schedule="every 1h") as rig:
        go_on = Event()
        rig.callback(go_on.set)
        rig.world.configure(*members(rig.model), entrants=[trio()], site={"port": 0})
        rig.model.behaviour = lambda x: (x["model"] != "c" or go_on.wait(), own_view(x))[1]
        worker = rig.start("run", "--once")
        until(lambda: rig.count(Call) == 2 and len(rig.model.requests) == 3)
        rig.kill(worker)
        assert rig.count(Reservation) == 1
        go_on.set()
        user.run("run", "--once")
        assert sorted(body["model"] for body in rig.model.bodies) == ["a", "b", "c", "c"]
        assert [x.raw for x in rig.world.rows(Forecast)] == [0.7, 0.7]
        assert user.board()["trio"]["spend_usd"] == pytest.approx(3 * CALL_USD)
        user.run("audit")


@pytest.mark.slow
def test_it_sits_on_panels_and_in_replays_at_its_whole_cost(user, model):
    a, b, c = members(model)
    user.configure(a | {"compete": True}, b, c, entrants=[trio()], panels={"enabled": True})
    tape = user.tape([sighting(f"m{n}", day=2 + n, outcome="YES") for n in range(6)])
    user.run("replay", tape)
    board = user.run("board", "--json").json
    costs = {x["model"]: x["usd_per_market"] for x in board["forecasters"]["models"]}
    assert costs == pytest.approx({"a": CALL_USD, "trio": 3 * CALL_USD})
    for row in board["models"]:
        assert row["spend_usd"] == pytest.approx(row["wakeups"] * costs[row["model"]])
    assert len(model.requests) == 6 * 4
    user.run("audit")


def test_a_change_of_recipe_starts_a_new_record(arena, model):
    def records(entries, **changes):
        arena.configure(*entries, entrants=[trio(instructions="own.md", **changes)])
        return len([row for row in arena.rows(Model) if row.name == "trio"])

    entries = members(model)
    arena.user.write("own.md", "One.")
    assert records(entries) == records(entries, models=["c", "b", "a"], extremize=1) == 1
    assert records(entries, samples=2) == 2
    assert records([entries[0] | {"model": "openai/new"}, *entries[1:]]) == 3
    arena.user.write("own.md", "Two.")
    assert records(entries) == 4
    assert list(arena.user.board()) == ["trio"]


def test_a_setting_that_a_contributor_adds_starts_a_new_record_too():
    class Extended(EntrantSettings):
        boldness: float = 1.0

    def id_of(settings, **keys):
        rules = settings(name="mine", url="http://127.0.0.1:1/")
        return Recipe(rules.model_copy(update=keys), ()).model

    assert id_of(Extended) == id_of(EntrantSettings) == id_of(Extended, timeout_seconds=5)
    assert id_of(Extended, boldness=2) != id_of(Extended)


@pytest.mark.parametrize(
    ("keys", "line", "fault"),
    [
        ('samples = 2\nmodels = ["a", "z"]', 11, 'has "z", which is not among the [[models]]: a.'),
        ("samples = 2", 8, "needs exactly one of: models, python, url"),
        ('python = "bot:Bot"\nsamples = 2', 11, "means nothing for an entrant with python"),
        ('python = "bot.py"', 10, 'must look like "mybot:Bot"'),
        ('models = ["a"]\nmax_steps = 2', 11, "needs research = true"),
        ('models = ["a"]\ninstructions = "no.md"', 11, "no.md: cannot be read"),
        ('models = ["a"]\nextremise = 2', 11, 'Did you mean "extremize"?'),
        ('url = "http://x"\n[[entrants]]\nname = "a"\nurl = "http://x"', 12, '"a" is taken'),
    ],
)
def test_a_faulty_recipe_is_refused_with_its_line(user, keys, line, fault):
    first = '[[models]]\nname = "a"\nmodel = "x/a"\n\n[[entrants]]\nname = "b"\nmodels = ["a"]\n'
    user.write("modelrank.toml", f'{first}[[entrants]]\nname = "mine"\n{keys}\n')
    with pytest.raises(InputError) as refused:
        user.home.settings()
    [problem] = refused.value.problems
    assert problem.line == line and fault in problem.message


def test_the_commands_take_it_whole(arena, model, site):
    user = arena.configure(*members(model), entrants=[trio(samples=2)]).user
    arena.offer("m")
    assert "trio: trial" in user.attempt("doctor", "--yes").out
    [planned] = user.run("plan", "--json").json["models"]
    assert planned["model"] == "trio" and planned["cost_is_measured"]
    assert planned["usd_a_day"] / planned["wakeups_a_day"] == pytest.approx(6 * CALL_USD)
    for command in (("entrant", "try", "trio"), ("strategy", "try", "general", "--model", "trio")):
        tried = user.run(*command, "--json").json
        assert tried["cost_usd"] == pytest.approx(6 * CALL_USD) and len(tried["members"]) == 6
        assert {x["probability"] for x in tried["forecasts"]} == {0.7}
    assert user.board()["trio"]["spend_usd"] is None
    arena.wake()
    told = user.run("explain").out
    assert "Member 3, c: ok, $0.0014\n    | m: 90" in told and "In all: $0.0084" in told
    page = site(user).get("/wakeups/general-1").text
    assert page.count("<strong>90") == 2 and "$0.0084" in page
