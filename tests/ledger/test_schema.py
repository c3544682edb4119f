import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.command import upgrade
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine
from sqlmodel import text

from modelrank.config.errors import ModelRankError
from modelrank.ledger import meta, schema
from modelrank.ledger.database import Ledger
from tests.support.home import UserHome
from tests.support.world import World


def test_the_migrations_give_exactly_the_tables_in_the_code(world):
    with world.ledger.read() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, schema.metadata()) == []


def test_a_ledger_from_a_newer_release_is_refused(world):
    with world.ledger.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ModelRankError, match="newer"):
        Ledger(world.user.home.ledger_url)


def test_a_reader_is_not_blocked_by_a_write_and_sees_none_of_it(world):
    with world.ledger.write() as writing:
        meta.put(writing, "paused", "true")
        writing.flush()
        assert world.user.run("board", "--json").json["models"] == []
        with world.ledger.read() as reading:
            assert not meta.is_paused(reading)


def test_a_file_that_is_no_ledger_gets_a_message(user):
    assert "no ledger" in user.attempt("audit").err
    user.write("ledger.db", "not a database, " * 100)
    assert "Cannot open the ledger" in user.attempt("board").err


@pytest.mark.slow
@pytest.mark.parametrize("command", ["audit", "board", "status", "run"])
def test_a_ledger_of_no_bytes_is_refused_and_left_alone(user, command):
    file = user.write("ledger.db", "")
    ran = user.attempt(command)
    assert ran.code == 1 and "is empty" in ran.err and file.stat().st_size == 0


def test_audit_refuses_a_database_without_tables(any_user):
    assert "no ledger" in any_user.attempt("audit").err


REBUILD = """
from alembic import op
revision, down_revision = "9999", "{last}"
def upgrade():
    for table in ("markets", "models"):
        with op.batch_alter_table(table, recreate="always"):
            pass
    {more}
"""


@pytest.fixture
def next_migration(user, model, tmp_path, monkeypatch):
    """Fills a SQLite ledger, and returns a way to add a migration that it lacks."""
    world = World(user).configure(model.entry())
    with world.ledger:
        world.offer("a")
        assert world.wake().bets == 1
    last = schema.revisions()[-1]
    folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    monkeypatch.setattr(schema, "MIGRATIONS", folder)
    file = folder / "versions" / "9999_next.py"
    return lambda more="": file.write_text(REBUILD.format(last=last, more=more))


def test_a_migration_may_rebuild_a_referenced_table(user, next_migration):
    bets = user.export("bets")
    next_migration()
    with Ledger(user.home.ledger_url) as ledger, ledger.write() as session:
        assert schema.revision(session.connection()) == "9999"
        assert session.execute(text("PRAGMA foreign_keys")).scalar() == 1
    assert user.export("bets") == bets
    user.run("audit")


def test_a_migration_that_loses_referenced_rows_is_undone(user, next_migration):
    next_migration('op.execute("DELETE FROM markets")')
    assert "left as it was" in user.attempt("audit").err
    (schema.MIGRATIONS / "versions" / "9999_next.py").unlink()
    assert len(user.export("markets")) == 1


def test_a_sqlite_ledger_is_copied_before_it_is_migrated(user, next_migration):
    earlier, bets = schema.revisions()[-1], len(user.export("bets"))
    next_migration('op.execute("DELETE FROM markets")')
    assert user.attempt("board").code == 1 and not list(user.path.glob("*before-upgrade*"))
    next_migration()
    told = user.run("board").err
    [copy] = user.path.glob("*before-upgrade*")
    assert str(copy) in told and "upgraded" not in user.run("board").err
    with closing(sqlite3.connect(copy)) as kept:
        query = "SELECT version_num, (SELECT count(*) FROM bets) FROM alembic_version"
        assert kept.execute(query).fetchone() == (earlier, bets)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_on_postgresql_only_run_migrates(any_user, model):
    engine = create_engine(any_user.database_url.replace(":", "+psycopg:", 1), poolclass=NullPool)
    with engine.begin() as connection:
        upgrade(schema.alembic_config(connection), "0015")
    any_user.configure(model.entry(), questions={"enabled": False})
    for name in ("board", "status", "audit"):
        assert "only `modelrank run` upgrades" in any_user.attempt(name).err
    with engine.connect() as connection:
        assert schema.revision(connection) == "0015"
    any_user.attempt("run", "--once")
    any_user.run("audit")


def test_a_network_disk_may_hold_a_backup_but_no_ledger(arena, tmp_path, monkeypatch):
    shared, local = tmp_path / "shared", tmp_path / "shared" / "local"
    mounts = {"/": "ext4", str(local): "xfs", str(shared): "nfs4"}
    listed = [SimpleNamespace(mountpoint=place, fstype=kind) for place, kind in mounts.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    refused = UserHome(shared / "home")
    assert "network file system (nfs4)" in refused.attempt("board").err
    assert not refused.home.ledger_file.exists()
    arena.user.run("backup", shared / "backup.db")
    UserHome(local / "home").run("restore", shared / "backup.db")
