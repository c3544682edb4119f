"""What wakes when, on a real engine under a clock that the test moves."""

from collections import Counter
from datetime import datetime, timedelta
from threading import Event
from zoneinfo import ZoneInfo

import pytest

from modelrank.config.errors import TryLater
from modelrank.config.schedule import next_time
from modelrank.fleet.jobs import Job, assign, prune
from modelrank.fleet.live import engine, loading
from modelrank.ledger.tables import Assignment, Health, Market, Strategy, Wakeup
from tests.support.fleet import add_strategies, until
from tests.support.models import forecasting
from tests.support.world import START

pytestmark = pytest.mark.slow

EAGER = {"wakeup": {"review_hours": 0}, "strategies": {"per_market": 99}}


def woken(world):
    return Counter(wakeup.strategy for wakeup in world.rows(Wakeup))


def jobs_run(world):
    return {row.name: row for row in world.rows(Health) if row.kind == "job"}


def mandate(schedule):
    return f"---\ngeneralist: true\nschedule: '{schedule}'\n---\nForecast.\n"


@pytest.fixture
def with_jobs(monkeypatch):
    return lambda *jobs: monkeypatch.setattr(loading, "all_jobs", lambda *_: list(jobs))


def test_equal_intervals_are_spread_out():
    times = [next_time("every 6h", f"wakeup/s{n}", START) for n in range(70)]
    by_hour = Counter(time.hour for time in times)
    assert sorted(by_hour) == list(range(6)) and max(by_hour.values()) < 20
    assert next_time("every 6h", "wakeup/s0", times[0]) == times[0] + timedelta(hours=6)


@pytest.mark.parametrize("eve", ["2026-03-27T12:00", "2026-10-23T12:00"])
def test_half_past_one_comes_once_on_the_night_the_clocks_change(eve):
    times = [datetime.fromisoformat(eve)]
    for _ in range(3):
        times.append(next_time("30 1 * * *", "s", times[-1].astimezone(ZoneInfo("Europe/London"))))
    assert [time.isoformat()[10:] for time in times[1:]] == ["T01:30:00+00:00"] * 3
    assert times[3] - times[2] == times[2] - times[1] == timedelta(days=1)


def test_each_strategy_keeps_its_own_schedule(world, driven, model, with_jobs):
    with_jobs()
    world.user.mandate("often", mandate("every 90m"))
    world.user.mandate("nightly", mandate("30 1 * * *"))
    world.configure(model.entry(), **EAGER).offer("a")
    driven.start()
    for _ in range(7 * 6):
        driven.tick(minutes=10)
    wakeups = world.rows(Wakeup)
    assert [w.time for w in wakeups if w.strategy == "nightly"] == [START + timedelta(minutes=90)]
    often = [w.time for w in wakeups if w.strategy == "often" and w.slot != "first"]
    assert len(often) >= 4
    assert often[-1] - often[-2] == often[-2] - often[-3] == timedelta(minutes=90)


def test_after_downtime_a_strategy_wakes_once_and_on_fresh_prices(world, driven, model, with_jobs):
    quoting = Event()

    def quote(_fleet):
        quoting.wait()
        world.offer("a", mirrored=True)

    with_jobs(Job("mirrors", "every 10m", quote, once="before"))
    world.configure(model.entry(), **EAGER).offer("a", mirrored=True)
    quoting.set()
    driven.start().tick()
    driven.tick(seconds=5)
    assert woken(world) == {"general": 1}
    driven.stop()
    quoting.clear()
    try:
        driven.start().tick(days=10, ignoring=["job/mirrors"])
    finally:
        quoting.set()
    for _ in range(5):
        driven.tick(seconds=5)
    assert woken(world) == {"general": 2}


def test_a_turn_that_comes_during_a_wakeup_is_let_go(world, driven, model, with_jobs):
    with_jobs()
    answering = Event()
    model.behaviour = lambda body: answering.wait() and forecasting(70)(body)
    world.user.mandate("slow", mandate("every 1m"))
    world.configure(model.entry(), **EAGER).offer("a")
    driven.start()
    try:
        for _ in range(6):
            driven.tick(minutes=1, ignoring=["wakeup/slow"])
        until(lambda: model.requests)
    finally:
        answering.set()
    driven.tick()
    driven.tick()
    assert len(model.requests) == 1 and woken(world) == {"slow": 1}


def test_stuck_and_failing_jobs_stop_nothing_else(world, driven, model, with_jobs):
    release, runs = Event(), Counter()

    def job(name, work):
        return Job(name, "every 1h", lambda _: runs.update([name]) or work(), once="before")

    def refuse():
        raise TryLater("No budget.")

    with_jobs(
        job("stuck", release.wait),
        job("assign", lambda: 1 / 0),
        job("sound", list),
        job("later", refuse),
    )
    world.user.mandate("hourly", mandate("every 1h"))
    world.configure(model.entry(), **EAGER, run={"concurrency": 1}).offer("a")
    with world.ledger.write() as session:
        session.get_one(Market, "a").matched_with = None
    driven.start()
    try:
        for _ in range(18):
            driven.tick(minutes=10, ignoring=["job/stuck"])
    finally:
        release.set()
    assert woken(world)["hourly"] >= 3
    assert runs["stuck"] == 1 and 3 <= runs["sound"] == runs["assign"] <= 4 and runs["later"] == 18
    assert jobs_run(world)["assign"].error == "ZeroDivisionError: division by zero"


def test_payouts_and_snapshots_need_no_person(world, driven, model):
    world.configure(model.entry()).offer("a")
    driven.start().tick()
    driven.tick(seconds=5)
    world.propose("a", "YES")
    driven.tick(hours=25)
    assert world.rows(Market)[0].status == "paid" and world.rows(Strategy)[0].cash > 10_000
    jobs = jobs_run(world)
    assert jobs["leaderboard"].ok_at == world.clock.now()
    assert not [job.error for job in jobs.values() if job.error]


def test_files_reload_and_a_broken_one_stops_nothing(world, driven, model, with_jobs, capsys):
    with_jobs(Job("assign", "every 1h", assign))
    add_strategies(world.user, 2, "every 1h")
    world.configure(model.entry("old"), **EAGER).offer("a")
    world.user.mandate("bad", mandate("every 6"))
    driven.start().tick(hours=1)
    driven.tick(hours=1)
    assert set(woken(world)) == {"s0", "s1"}
    assert 'bad.md:3: schedule "every 6" has no unit' in capsys.readouterr().err

    world.user.mandate("bad", mandate("every 1h"))
    world.user.mandate("s0", "half saved")
    (world.user.path / "strategies" / "s1.md").unlink()
    world.user.configure(model.entry("new"), **EAGER)
    driven.reload()
    assert "bad" in {row.strategy for row in world.rows(Assignment)}
    world.user.write("modelrank.toml", "[[models")
    driven.reload()
    before, model.requests[:] = woken(world), []
    driven.tick(hours=2)
    assert woken(world) - before == {"s0": 1, "bad": 1}
    assert {body["model"] for body in model.bodies} == {"new"}
    assert "The last good settings stay in force." in capsys.readouterr().err


def test_finished_work_is_pruned_from_the_engine(world, driven, model, with_jobs, monkeypatch):
    monkeypatch.setattr(engine, "KEPT_WORKFLOWS", 2)
    with_jobs(Job("prune", "every 1h", prune))
    world.user.mandate("hourly", mandate("every 1h"))
    world.configure(model.entry(), **EAGER).offer("a")
    driven.start()
    for _ in range(8):
        driven.tick(hours=2)
    assert woken(world)["hourly"] >= 7 and len(engine.DBOS.list_workflows()) <= 4
