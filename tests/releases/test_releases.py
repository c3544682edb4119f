"""What each release stored and offered still works."""

import json
import lzma
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import MetaData, create_engine, select, text

from modelrank.config.clock import SystemClock
from modelrank.ledger import schema
from modelrank.ledger.database import Ledger
from tests.releases.readings import EXPORTS, readings
from tests.releases.surface import surface
from tests.support.home import GENERALIST


@dataclass
class Release:
    format: int
    last_migration: str

    @property
    def folder(self):
        return Path(__file__).parent / f"format_{self.format}"

    @property
    def expected(self):
        return json.loads(lzma.decompress((self.folder / "expected.json.xz").read_bytes()))


@pytest.fixture(params=[Release(1, "0009"), Release(2, "0015")], ids=["86baddb", "7d3933a"])
def release(request):
    return request.param


def copy_to_postgres(file, url, last_migration):
    """Copies the ledger row for row, into the tables as that migration left them."""
    engines = [create_engine(x) for x in (f"sqlite:///{file}", url.replace(":", "+psycopg:", 1))]
    with engines[0].connect() as source, engines[1].begin() as target:
        command.upgrade(schema.alembic_config(target), last_migration)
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
def upgraded(release, any_user, model):
    file = any_user.path / "ledger.db"
    file.write_bytes(lzma.decompress((release.folder / "ledger.db.xz").read_bytes()))
    if any_user.database_url:
        copy_to_postgres(file, any_user.database_url, release.last_migration)
        file.unlink()
        Ledger(any_user.database_url, upgrade=True).close()  # as `run` does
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


def test_its_exports_and_cited_snapshots_are_the_same(release, upgraded, site, monkeypatch):
    expected = release.expected
    now = datetime.fromisoformat(expected["now"]).astimezone(UTC)
    monkeypatch.setattr(SystemClock, "now", lambda _: now)
    found = readings(upgraded, site(upgraded), EXPORTS[release.format])
    released = expected["readings"]
    assert len(released["snapshots"]) >= 7
    assert within(found["snapshots"], released["snapshots"]) == released["snapshots"]
    board = released["tables"]["leaderboard.csv"]
    assert set(board["columns"]) <= set(found["tables"]["leaderboard.csv"]["columns"])
    for name, table in released["tables"].items():
        columns, rows = table["columns"], found["tables"][name]["rows"]
        if table is not board:  # whose columns depend on which figures have intervals
            assert found["tables"][name]["columns"][: len(columns)] == columns, name
        if name == "export tape" and any(row["panel"] for row in rows):
            rows = as_before_panels(rows)
        assert len(rows) == len(table["rows"]) > 0, name
        for row, old in zip(rows, table["rows"], strict=True):
            assert within(row, old) == old or close(row, old), (name, row, old)


def as_before_panels(tape):
    """A tape without its panels, and with one unnamed row for each call that gave no forecast."""
    rows, named = [], set()
    for row in tape:
        gave_none = row["model"] and row["probability"] in ("", "hold")
        if row["panel"] or (gave_none and row["wakeup"] in named):
            continue
        if gave_none and row["wakeup"] and not row["retried"]:
            named.add(row["wakeup"])
        rows.append(row | {"wakeup": ""} if gave_none else row)
    return rows


def close(row, old):
    """Intervals are summed in single precision, whose last digits depend on the processor."""
    changed = [name for name in old if row[name] != old[name]]
    return all(float(row[x]) == pytest.approx(float(old[x]), rel=1e-4, abs=1e-9) for x in changed)


def test_its_head_holds(release, upgraded):
    head = release.expected["head"]
    assert head in upgraded.run("audit", "--head", head).out


@pytest.mark.slow
def test_its_fleet_goes_on(release, upgraded, model):
    begun = {row["id"]: row for row in upgraded.export("wakeups") if row["status"] == "started"}
    assert sorted(row["strategy"] for row in begun.values()) == ["one", "two"]
    windows, records = upgraded.export("windows"), len(upgraded.export("models"))
    with upgraded.start("run", "--once") as worker:
        assert worker.wait() == 0
    assert (upgraded.export("windows"), len(upgraded.export("models"))) == (windows, records)
    now = {row["id"]: row for row in upgraded.export("wakeups")}
    assert [(now[x]["status"], now[x]["roll"]) for x in begun] == [
        ("forecast", row["roll"]) for row in begun.values()
    ]
    answered = [row["wakeup"] for row in upgraded.export("calls") if row["status"] == "ok"]
    assert [answered.count(wakeup) for wakeup in begun] == [1, 1]
    assert len(model.bodies) == 1  # the stored reply was not bought again
    upgraded.run("audit", "--head", release.expected["head"])


def test_its_commands_flags_settings_routes_and_python_names_remain(release, user, site):
    found = surface(site(user.configure()))
    for kind, names in json.loads((release.folder / "surface.json").read_text()).items():
        assert len(names) > 50 and set(names) - set(found[kind]) == set(), kind
