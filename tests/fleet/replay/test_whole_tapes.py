import zlib

import pytest

from modelrank.agents import panels
from modelrank.ledger.tables import Model
from tests.support.home import UserHome, sighting
from tests.support.models import forecasting

RULES = {"panels": {"enabled": True}, "exchange": {"payout_delay_hours": 0}}


def moody(body):
    """Some replies are holds, and some are unreadable at first or for good."""
    mood = zlib.crc32(f"{body['model']}{body['messages']}".encode()) % 5
    view = forecasting(lambda market, name: zlib.crc32(f"{market}{name}".encode()) % 100)
    return {0: "no idea", 1: "no idea", 2: '{"hold": true}'}.get(mood) or view(body)


def tables(user):
    board = user.run("board", "--json", "--by", "subject").json
    rows = {name: board[name] for name in ("models", "candidates")}
    rows["forecasters"] = board["forecasters"]["models"]
    rows |= {part["name"]: part["models"] for part in board["by_subject"]}
    ours = ("model_id", "litellm_id", "at_list_price", "groups_needed")
    return {
        (table, row["model"], name): value
        for table, found in rows.items()
        for row in found
        for name, value in row.items()
        if name not in ours and not isinstance(value, dict | list)
    }


@pytest.mark.slow
def test_a_ledgers_tape_replays_to_the_same_tables(any_arena, model, tmp_path):
    world, user = any_arena, any_arena.user
    user.mandate("general", "---\ngeneralist: true\ncategory: sport\n---\nForecast it.\n")
    model.behaviour = moody
    known = [model.entry(name) for name in "ab"]
    world.configure(*known, **RULES)
    for day in range(6):
        world.offer(f"m{day}", f"n{day}", days=1)
        world.offer(f"far{day}", days=99)
        world.wake()
        for row in world.rows(Model):
            panels.ask_member(world.fleet, row.id)
        world.pass_time(days=1)
        world.propose(f"m{day}", "YES")
        world.propose(f"n{day}", "NO")
        world.pay()
    user.configure(*known, model.entry("late"), **RULES).run("catch-up", "late")
    kinds = {(row["panel"], row["call_status"], row["retried"]) for row in user.export("tape")}
    assert {("live", "hold", ""), ("caught_up", "ok", ""), ("", "invalid", "true")} <= kinds
    wanted = tables(user)
    assert wanted["forecasters", "a", "markets"] == wanted["sport", "b", "markets"] == 12
    for name in ("copy", "copy of the copy"):
        tape, user = user.run("export", "tape").out, UserHome(tmp_path / name).configure(**RULES)
        for _ in range(2):
            user.run("replay", user.write("tape.csv", tape))
        assert tables(user) == pytest.approx(wanted)


@pytest.mark.slow
def test_another_user_catches_up_with_the_evidence_but_no_private_file(user, model, tmp_path):
    user.write("figures.txt", "Secret hives: 12\n")
    user.mandate("general", "---\ngeneralist: true\nfiles: figures.txt\n---\nForecast it.\n")
    rows = [sighting("x", outcome="YES", evidence="Bees are calm."), sighting("y", outcome="NO")]
    user.configure(model.entry("a"), model.entry("b"), **RULES).run("replay", user.tape(rows))
    assert "Secret hives" in str(model.bodies[0])
    tape = user.run("export", "tape").out
    assert "Bees are calm." in tape and "Secret hives" not in tape and "figures.txt" not in tape

    other = UserHome(tmp_path / "other").configure(model.entry("mine"))
    ran = other.run("replay", other.write("tape.csv", tape), "--into", tmp_path / "theirs")
    assert "`modelrank catch-up mine --into" in " ".join(ran.out.split())
    model.requests.clear()
    other.run("catch-up", "mine", "--into", tmp_path / "theirs")
    (body,) = model.bodies
    assert "Bees are calm." in body["messages"][1]["content"]
    other.run("replay", other.path / "tape.csv", "--into", tmp_path / "theirs")
    board = UserHome(tmp_path / "theirs").run("board", "--json").json
    candidates = board["candidates"]
    assert board["withheld"] is None
    assert {x["model"]: x["caught_up_rows"] for x in candidates} == {"a": 0, "b": 0, "mine": 2}


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ({"panel": "maybe"}, ':3: panel "maybe" is not live'),
        ({"panel": "live"}, ":3: m is on this market's panel on line 2"),
        ({"panel": "live", "markets_asked": 0}, ":3: markets_asked must be a whole number"),
        ({"retried": "true"}, ":3: retried is for a failed call"),
    ],
)
def test_a_panel_row_that_cannot_be_right_is_refused_with_its_line(user, cells, fault):
    row = sighting(model="m", probability=0.6)
    ran = user.attempt("replay", user.tape([row | {"panel": "live"}, row | cells]))
    assert ran.code and fault in ran.err
