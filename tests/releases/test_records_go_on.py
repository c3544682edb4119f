"""An upgrade starts no window and no record. A change that is made after it does."""

import json
import lzma
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from modelrank.ledger import pool
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Model
from tests.releases.test_releases import copy_to_postgres
from tests.support.world import World

FORMATS = ["format_1", "format_2"]


def unpacked(name, user):
    packed = Path(__file__).with_name(name) / "ledger.db.xz"
    (user.path / "ledger.db").write_bytes(lzma.decompress(packed.read_bytes()))
    return closing(sqlite3.connect(user.path / "ledger.db", isolation_level=None))


@pytest.mark.parametrize("name", FORMATS)
def test_its_windows_and_records_go_on_until_something_changes(user, model, name):
    with unpacked(name, user) as old:
        windows, records = (
            len(old.execute(f"SELECT * FROM {x}").fetchall()) for x in ("windows", "models")
        )
    world = World(user)
    world.clock.time = datetime(2030, 1, 1, tzinfo=UTC)
    with world.ledger:
        for temperature, sizing, more in ((0.2, {}, 0), (0.9, {"kelly_fraction": 1}, 1)):
            trend = model.entry("trend", params={"temperature": temperature})
            world.configure(trend, model.entry("fade"), sizing=sizing)
            assert len(user.export("windows")) == windows + more
            assert len(user.export("models")) == records + more


def test_a_recipe_whose_file_has_unseen_spaces_keeps_its_record(user, model):
    user.write("task.md", "Think twice.  \nThen\xa0answer.\n")
    entrants = [{"name": "own", "models": ["small"], "instructions": "task.md"}]
    settings = user.configure(model.entry(), entrants=entrants).home.settings()
    world = World(user)
    with world.ledger, world.ledger.write() as session:
        stored = Model(name="own", litellm_id="recipe:ab2f1eac", label="own")
        session.add(stored)
        assert pool.register(session, settings.recipes[0]) is stored


def test_a_drafters_stored_answers_are_excluded(any_user):
    user, file = any_user, any_user.path / "ledger.db"
    with unpacked("format_2", user) as old:
        (market,) = old.execute("SELECT market FROM panel_answers ORDER BY id").fetchone()
        old.execute(
            "INSERT INTO questions (market, resolver, subject, measure, period, terms, checks, "
            "cancel_at, note) VALUES (?, 'news', '', '', '', ?, 0, '2030-01-01 00:00:00', '')",
            (market, json.dumps({"drafted_by": "trend"})),
        )
    if user.database_url:
        copy_to_postgres(file, user.database_url, "0015")
        file.unlink()
        Ledger(user.database_url, upgrade=True).close()
    rows = [row for row in user.export("answers") if row["market"] == market]
    reasons = {row["model"]: row["excluded"] for row in rows}
    assert (reasons["trend"], reasons["fade"]) == ("drafter", "")
    user.run("audit")
