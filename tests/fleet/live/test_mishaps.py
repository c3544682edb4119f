"""Another home on the database, a wrong clock, and a ledger file that goes away."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from modelrank.config.errors import ModelRankError
from modelrank.fleet.jobs import Job, close, pay
from modelrank.fleet.live import loading
from modelrank.fleet.live.worker import Worker
from modelrank.fleet.startup import live_fleet
from modelrank.ledger import backoffs
from modelrank.ledger.tables import Market, Strategy, Wakeup
from modelrank.operations.assessment.assess import assess
from tests.support.fleet import Rig, until
from tests.support.home import UserHome
from tests.support.world import World

pytestmark = pytest.mark.slow

HOURLY = "---\ngeneralist: true\nschedule: every 1h\n---\nForecast.\n"


@pytest.fixture
def running(world, driven, model, monkeypatch):
    """A fleet with one hourly strategy, whose one mirror is quoted every ten minutes."""
    quote = Job("quote", "every 10m", lambda _: world.offer("mirror", mirrored=True), "before")
    jobs = [quote, Job("close", "every 1m", close), Job("pay", "every 1m", pay)]
    monkeypatch.setattr(loading, "all_jobs", lambda *_: jobs)
    world.user.mandate("general", HOURLY)
    world.configure(model.entry(), wakeup={"review_hours": 0})
    driven.start().tick()
    return driven


@pytest.fixture
def other(world, tmp_path, model):
    user = UserHome(tmp_path / "other", world.user.home.ledger_url)
    user.mandate("stranger")
    return user.configure(model.entry())


def enabled(world):
    return [row.id for row in world.rows(Strategy) if row.enabled]


def test_one_run_from_another_home_is_refused(world, running, other):
    with pytest.raises(ModelRankError, match=r"from another home.* such as general"):
        Worker(other.home, world.clock, once=True).__enter__()
    assert [row.id for row in world.rows(Strategy)] == enabled(world) == ["general"]


def test_a_fleet_takes_back_a_roster_that_another_home_changed(world, running, other):
    live_fleet(other.home).ledger.close()  # by its clock, the worker fell silent long ago
    assert enabled(world) == ["stranger"]
    running.tick(seconds=1)
    assert enabled(world) == ["general"]
    running.tick(hours=1)
    running.tick(minutes=6)
    assert {row.strategy for row in world.rows(Wakeup)} == {"general"}


@pytest.mark.parametrize("restarted", [False, True])
def test_a_clock_that_was_a_day_ahead_holds_nothing_up(world, running, restarted):
    world.offer("native", "decided", days=0.5)
    running.tick(days=1)
    running.tick(seconds=30)
    world.propose("decided", "YES")
    with world.ledger.write() as session:
        backoffs.begin(session, "a source", world.clock.now() + backoffs.asked_for(60))
    if restarted:
        running.stop()
    world.pass_time(days=-1)
    if restarted:
        running.start()
    running.tick(seconds=1)
    back, markets = world.clock.now(), {row.id: row for row in world.rows(Market)}
    assert markets["mirror"].quoted_at == back
    assert markets["native"].status == "open"
    delay = world.fleet.settings.exchange.payout_delay_hours
    assert (markets["decided"].payable_at - back).total_seconds() <= delay * 3600
    before = len(world.rows(Wakeup))
    for _ in range(3):
        running.tick(minutes=21)
    assert len(world.rows(Wakeup)) > before
    with world.ledger.read() as session:
        assert not backoffs.in_force(session, ["a source"], world.clock.now())

    def is_stalled():
        with world.ledger.read() as session:
            return assess(session, world.fleet.settings, world.clock.now()).stalled

    until(lambda: not is_stalled())  # its heart beats in real time


def calls_in(path):
    with closing(sqlite3.connect(path)) as file:
        assert file.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return file.execute("SELECT count(*) FROM calls").fetchone()[0]


@pytest.mark.parametrize("fate", ["deleted", "replaced", "overwritten"])
def test_a_fleet_whose_file_goes_away_stops_and_says_why(user, tmp_path, fate):
    file, backup = user.home.ledger_file, tmp_path / "backup.db"
    with Rig(user, 2) as rig:
        user.run("backup", backup)
        rig.world.ledger.close()
        fleet = rig.ready(rig.start())
        until(lambda: len(rig.model.requests) >= 4)
        if fate == "deleted":
            file.unlink()
        elif fate == "replaced":
            backup.rename(file)
        else:
            shutil.copyfile(backup, file)
        fleet.join(60)
        assert fleet.exitcode == 1
        assert f"{file} was {fate}" in rig.output(fleet)
        assert not file.exists() if fate == "deleted" else calls_in(file) == 0
        if fate != "overwritten":
            (saved,) = user.path.glob("rescued-*.db")
            assert calls_in(saved) == len(rig.model.requests)
            UserHome(tmp_path / "new").run("restore", saved)


def test_any_other_command_stops_writing_to_a_deleted_file(user):
    world = World(user)
    with world.ledger:
        world.configure()
        user.home.ledger_file.unlink()
        with pytest.raises(ModelRankError, match="was deleted or moved while in use"):
            world.offer("a")
