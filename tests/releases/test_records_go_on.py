"""An upgrade starts no window and no record. A change that is made after it does."""

import json
import lzma
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from modelrank.ledger import pool
from modelrank.ledger.tables import Model
from tests.support.world import World

FORMATS = ["format_1", "format_2"]


@pytest.fixture
def released(user):
    def unpack(name):
        packed = Path(__file__).with_name(name) / "ledger.db.xz"
        (user.path / "ledger.db").write_bytes(lzma.decompress(packed.read_bytes()))
        return closing(sqlite3.connect(user.path / "ledger.db", isolation_level=None))

    return unpack


@pytest.mark.parametrize("name", FORMATS)
def test_its_windows_and_records_go_on_until_something_changes(user, model, released, name):
    with released(name) as old:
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


def test_a_drafters_stored_answers_are_excluded(user, released):
    with released("format_2") as old:
        (market,) = old.execute("SELECT market FROM panel_answers ORDER BY id").fetchone()
        old.execute(
            "INSERT INTO questions (market, resolver, subject, measure, period, terms, checks, "
            "cancel_at, note) VALUES (?, 'news', '', '', '', ?, 0, '2030-01-01 00:00:00', '')",
            (market, json.dumps({"drafted_by": "trend"})),
        )
    rows = [row for row in user.export("answers") if row["market"] == market]
    reasons = {row["model"]: row["excluded"] for row in rows}
    assert (reasons["trend"], reasons["fade"]) == ("drafter", "")
    user.run("audit")
