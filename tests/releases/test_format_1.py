"""What release 86baddb stored and offered still works."""

import json
import lzma
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import MetaData, create_engine, select, text

from modelrank.config.clock import SystemClock
from modelrank.ledger import schema
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Health
from tests.releases.readings import readings
from tests.releases.surface import surface
from tests.support.home import GENERALIST

FOLDER = Path(__file__).parent / "format_1"
EXPECTED = json.loads(lzma.decompress((FOLDER / "expected.json.xz").read_bytes()))


def copy_to_postgres(file, url):
    """Row for row, into the tables of format 1."""
    engines = [create_engine(x) for x in (f"sqlite:///{file}", url.replace(":", "+psycopg:", 1))]
    with engines[0].connect() as source, engines[1].begin() as target:
        command.upgrade(schema.alembic_config(target), "0009")
        stored, wanted = MetaData(), MetaData()
        stored.reflect(source)
        wanted.reflect(target)
        target.execute(text("SET TIME ZONE 'UTC'; DELETE FROM alembic_version"))
        for table in wanted.sorted_tables:
            for row in source.execute(select(stored.tables[table.name])).mappings():
                target.execute(table.insert(), dict(row))
            if table.autoincrement_column is not None:
                sequence = f"pg_get_serial_sequence('{table.name}', 'id')"
                target.execute(text(f"SELECT setval({sequence}, max(id)) FROM {table.name}"))
    for engine in engines:
        engine.dispose()


@pytest.fixture
def upgraded(any_user, model):
    file = any_user.path / "ledger.db"
    file.write_bytes(lzma.decompress((FOLDER / "ledger.db.xz").read_bytes()))
    if any_user.database_url:
        copy_to_postgres(file, any_user.database_url)
        file.unlink()
    for name in ("one", "two"):
        any_user.mandate(name, GENERALIST)
    models = model.entry("trend"), model.entry("fade")
    return any_user.configure(
        *models,
        strategies={"per_market": 2},
        questions={"enabled": False},
        run={"worker_timeout_seconds": 2},
    )


def within(found, released):
    """`found` without the keys that were added since, which a later release is free to add."""
    if isinstance(found, dict) and isinstance(released, dict):
        return {key: within(found[key], released[key]) for key in released if key in found}
    if isinstance(found, list) and isinstance(released, list) and len(found) == len(released):
        return list(map(within, found, released))
    return found


def test_its_exports_and_cited_snapshots_are_the_same(upgraded, site, monkeypatch):
    now = datetime.fromisoformat(EXPECTED["now"]).astimezone(UTC)
    monkeypatch.setattr(SystemClock, "now", lambda _: now)
    found, released = readings(upgraded, site(upgraded)), EXPECTED["readings"]
    assert len(released["snapshots"]) == 7
    assert within(found["snapshots"], released["snapshots"]) == released["snapshots"]
    board = released["tables"]["leaderboard.csv"]
    assert set(board["columns"]) <= set(found["tables"]["leaderboard.csv"]["columns"])
    for name, table in released["tables"].items():
        columns, rows = table["columns"], found["tables"][name]["rows"]
        if table is not board:  # whose columns depend on which figures have intervals
            assert found["tables"][name]["columns"][: len(columns)] == columns, name
        assert len(rows) == len(table["rows"]) > 0, name
        for row, old in zip(rows, table["rows"], strict=True):
            assert within(row, old) == old or close(row, old), (name, row, old)


def close(row, old):
    """Intervals are summed in single precision, whose last digits depend on the processor."""
    changed = [name for name in old if row[name] != old[name]]
    return all(float(row[x]) == pytest.approx(float(old[x]), rel=1e-4, abs=1e-9) for x in changed)


def test_its_head_holds_and_its_fleet_goes_on(upgraded, model):
    assert EXPECTED["head"] in upgraded.run("audit", "--head", EXPECTED["head"]).out
    begun = {row["id"]: row for row in upgraded.export("wakeups") if row["status"] == "started"}
    assert sorted(row["strategy"] for row in begun.values()) == ["one", "two"]
    with Ledger(upgraded.home.ledger_url) as ledger, ledger.write() as session:
        # The killed worker asked for a minute's patience.
        for row in session.scalars(select(Health).where(Health.kind == "worker")):
            row.detail = row.detail | {"timeout": 2}
    with upgraded.start("run", "--once") as worker:
        assert worker.wait() == 0
    now = {row["id"]: row for row in upgraded.export("wakeups")}
    assert [(now[x]["status"], now[x]["roll"]) for x in begun] == [
        ("forecast", row["roll"]) for row in begun.values()
    ]
    answered = [row["wakeup"] for row in upgraded.export("calls") if row["status"] == "ok"]
    assert [answered.count(wakeup) for wakeup in begun] == [1, 1]
    assert len(model.bodies) == 1  # the stored reply was not bought again
    upgraded.run("audit", "--head", EXPECTED["head"])


def test_its_commands_flags_settings_routes_and_python_names_remain(user, site):
    found = surface(site(user.configure()))
    for kind, names in json.loads((FOLDER / "surface.json").read_text()).items():
        assert len(names) > 50 and set(names) - set(found[kind]) == set(), kind
