"""`backup`, `restore` and `move`."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from threading import Event, Thread

import pytest
from sqlalchemy import select, text

from modelrank.fleet.jobs import publish
from modelrank.ledger import health, schema, seal
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Resolution
from tests.support.home import UserHome
from tests.support.world import World

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def contents(user):
    with Ledger(user.home.ledger_url) as ledger, ledger.read() as session:
        return {
            name: sorted(map(repr, map(seal.row_digest, session.execute(select(t)).mappings())))
            for name, t in schema.metadata().tables.items()
        }


def trade_on(user, model):
    world = World(user)
    with world.ledger:
        world.configure(model.entry()).offer("later")
        assert world.wake().bets == 1
        seal.seal(world.ledger)
        assert not world.faults()


@pytest.mark.parametrize("into", ["sqlite", "postgresql"])
def test_a_restored_ledger_is_the_same_and_trades_on(traded, model, postgres, tmp_path, into):
    publish(traded.fleet)
    file = tmp_path / "saved copies?" / "backup.db"
    new = UserHome(tmp_path / "new", postgres.new_database() if into == "postgresql" else None)

    traded.user.run("backup", file)
    assert "The audit passes" in new.run("restore", file).out

    assert list(file.parent.iterdir()) == [file]
    assert contents(new) == contents(traded.user)
    assert new.run("audit").out == traded.user.run("audit").out
    trade_on(new, model)


@pytest.mark.slow
def test_a_backup_taken_during_trading_is_whole(traded, tmp_path):
    stop, trades = Event(), []

    def trade():
        while not stop.is_set():
            traded.offer(f"m{len(trades)}")
            trades.append(traded.wake())

    (trader := Thread(target=trade)).start()
    try:
        reports = []
        while len(trades) < 5 and trader.is_alive():
            reports.append(traded.user.run("backup", tmp_path / f"{len(reports)}.db").out)
    finally:
        stop.set()
        trader.join()
    assert len(trades) >= 5 and all("The audit passes" in report for report in reports)


def test_nothing_is_overwritten(traded, tmp_path):
    traded.user.run("backup", file := tmp_path / "backup.db")
    saved = file.read_bytes()
    traded.offer("newer")
    before = contents(traded.user)

    assert "overwrites nothing" in traded.user.attempt("backup", file).err
    assert "already holds a ledger" in traded.user.attempt("restore", file).err

    assert file.read_bytes() == saved and contents(traded.user) == before


@on_sqlite
def test_a_damaged_or_foreign_file_restores_nothing(traded, tmp_path):
    traded.user.run("backup", file := tmp_path / "backup.db")
    whole, new = file.read_bytes(), UserHome(tmp_path / "new")
    for content in (b"", b"id,question\n" * 100, whole[: len(whole) // 2]):
        file.write_bytes(content)
        assert "not a ModelRank backup, or is damaged" in new.attempt("restore", file).err
    assert [path.name for path in new.path.iterdir()] == ["strategies"]


@pytest.mark.slow
def test_an_edited_ledger_is_saved_but_restored_only_on_request(traded, tmp_path):
    with traded.ledger.write() as session:
        session.execute(text("UPDATE forecasts SET raw = 0.1"))
    file, new = tmp_path / "backup.db", UserHome(tmp_path / "new")

    assert traded.user.attempt("backup", file).code == 1
    assert "forecasts row 1 was altered" in new.attempt("restore", file).err
    assert not any(contents(new).values())
    new.run("restore", file, "--even-if-faulty")
    assert contents(new) == contents(traded.user)


@on_sqlite
def test_a_move_takes_every_table_and_pauses_what_is_left(traded, model, postgres):
    publish(traded.fleet)
    before, url = contents(traded.user), postgres.new_database()

    traded.user.run("move", url)

    moved = UserHome(traded.user.path, url)
    assert contents(moved) == before
    traded.offer("left behind")
    assert traded.wake() is None
    trade_on(moved, model)
    traded.user.home.moved_file.unlink()
    assert "already holds a ledger" in traded.user.attempt("move", url).err


@on_sqlite
def test_after_a_move_no_command_takes_the_old_file_for_the_ledger(traded, postgres, tmp_path):
    traded.user.run("move", postgres.new_database())
    before, file = traded.rows(Resolution), tmp_path / "stale.db"

    for command in (["backup", file], ["pause"], ["markets", "resolve", "b", "NO"], ["run"]):
        ran = traded.user.attempt(*command)
        assert ran.code == 1 and "Set MODELRANK_DATABASE_URL" in ran.err

    assert not file.exists() and traded.rows(Resolution) == before


@on_sqlite
def test_a_running_fleet_is_not_moved(traded, postgres):
    with traded.ledger.write() as session:
        health.report(session, "worker", "box-1", datetime.now(UTC))
    assert "Stop the fleet first" in traded.user.attempt("move", postgres.new_database()).err


@pytest.mark.slow
@on_sqlite
def test_no_worker_runs_on_a_restored_ledger(traded, tmp_path):
    with traded.ledger.write() as session:
        health.report(session, "worker", "box-1", datetime.now(UTC))
    traded.user.run("backup", file := tmp_path / "backup.db")
    (new := UserHome(tmp_path / "new")).run("restore", file)
    assert new.run("status", "--json").json["workers"] == []


@pytest.mark.slow
def test_a_backup_restores_a_home_that_runs(arena, model, tmp_path):
    user, new = arena.user, UserHome(tmp_path / "new")
    (user.path / "mine/venv/lib").mkdir(parents=True)
    needed = ["mine/notes.md", "mine/style.txt", "mine/helpers.py", "mybot.py"]
    for name in [*needed, ".env", "tape.csv", "mine/venv/pyvenv.cfg", "mine/venv/lib/big.py"]:
        user.write(name, f"# {name}")
    user.mandate("general", "---\ngeneralist: true\nfiles: mine/notes.md\n---\nCount hives.\n")
    recipe = {"name": "styled", "models": ["small"], "instructions": "mine/style.txt"}
    arena.configure(model.entry(compete=False), entrants=[recipe]).offer("a")
    arena.wake()

    assert "6 files of the home" in user.run("backup", tmp_path / "backup.db").out
    new.run("restore", tmp_path / "backup.db")

    found = [x.relative_to(new.path).as_posix() for x in new.path.rglob("*") if x.is_file()]
    expected = {*needed, "modelrank.toml", "strategies/general.md"}
    assert {name for name in found if not name.startswith("ledger.db")} == expected
    assert all((new.path / x).read_bytes() == (user.path / x).read_bytes() for x in expected)
    assert new.board().keys() == {"styled"} and new.run("strategy", "check")


def test_a_restore_overwrites_no_file_and_a_backup_names_what_it_lacks(arena, model, tmp_path):
    (elsewhere := tmp_path / "style.txt").write_text("Be brief.")
    recipe = {"name": "styled", "models": ["small"], "instructions": str(elsewhere)}
    user, new = arena.configure(model.entry(), entrants=[recipe]).user, UserHome(tmp_path / "new")
    assert f"{elsewhere} lies outside" in user.run("backup", tmp_path / "backup.db").err
    new.write("modelrank.toml", "# mine")
    assert "modelrank.toml.from-backup" in new.run("restore", tmp_path / "backup.db").err
    assert new.home.settings_file.read_text() == "# mine"
    assert "styled" in (new.path / "modelrank.toml.from-backup").read_text()


def test_a_backup_writes_nothing_outside_the_home(arena, model, tmp_path):
    arena.configure(model.entry()).user.run("backup", file := tmp_path / "backup.db")
    with closing(sqlite3.connect(file)) as backup, backup:
        backup.execute("INSERT INTO home_files VALUES ('../astray', x'00')")
    assert "outside the home" in UserHome(tmp_path / "new").attempt("restore", file).err
    assert not (tmp_path / "astray").exists()
