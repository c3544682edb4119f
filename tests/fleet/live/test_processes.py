"""Workers as real processes: signals, crashes, outages and upgrades."""

import os
import shutil
import signal
import subprocess

import httpx
import pytest
from sqlalchemy.exc import DBAPIError
from sqlmodel import select

from benchmarks.crashes import crash
from modelrank.ledger import schema
from modelrank.ledger.database import Ledger, lock
from modelrank.ledger.tables import Call, Health, Reservation, Wakeup
from tests.support.fleet import PATIENCE, Rig, until
from tests.support.home import ROOT, UserHome
from tests.support.postgres import Postgres

pytestmark = pytest.mark.slow


@pytest.fixture
def shared_user(tmp_path, postgres):
    return UserHome(tmp_path / "home", postgres.new_database())


def caught_in_calls(rig, calls):
    """A worker with this many calls that the model has not answered yet."""
    rig.answering.clear()
    worker = rig.ready(rig.start())
    until(lambda: len(rig.model.requests) == calls)
    return worker


def rolls(rig):
    return {wakeup.id: (wakeup.model_id, wakeup.roll) for wakeup in rig.world.rows(Wakeup)}


def test_kills_at_random_moments_lose_and_repeat_nothing(any_user):
    figures = crash(any_user, kills=5, seed=1, strategies=12)
    assert figures["with wakeups in flight"] and figures["bets"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_the_calls_in_flight_finish(user, number):
    with Rig(user, 3) as rig:
        worker = caught_in_calls(rig, 3)
        site = rig.output(worker).partition("The site is at ")[2].split()[0]
        assert httpx.get(f"{site}/strategies", timeout=PATIENCE).status_code == 200
        os.kill(worker.pid, number)
        until(lambda: "Finishing the work in flight" in rig.output(worker))
        rig.answering.set()
        worker.join(PATIENCE)
        assert worker.exitcode == 0 and not rig.count(Reservation)
        assert not rig.count(Health, Health.kind == "worker")
        rig.check()


def test_work_that_outlasts_the_shutdown_is_taken_up_by_the_next_run(user):
    with Rig(user, 2, run={"shutdown_seconds": 1}) as rig:
        worker = caught_in_calls(rig, 2)
        rig.stop(worker)
        assert "will be taken up again" in rig.output(worker)
        begun = rolls(rig)
        rig.answering.set()
        user.run("run", "--once")
        assert begun.items() <= rolls(rig).items()
        rig.check()


def test_three_workers_crowd_ten_markets(shared_user):
    with Rig(shared_user, 70) as rig:
        workers = [rig.start() for _ in range(3)]
        for worker in workers:
            rig.ready(worker)
        rig.all_wake_again()
        rig.stop(*workers)
        rig.check()
        assert all(" wakeup " in rig.output(worker) for worker in workers)
        assert not rig.overlaps and rig.count(Call) == len(rig.model.requests)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_work_of_a_dead_or_frozen_worker_is_picked_up(shared_user, number):
    with Rig(shared_user, 3, run={"worker_timeout_seconds": 4}) as rig:
        first = caught_in_calls(rig, 3)
        begun, second = rolls(rig), rig.ready(rig.start())
        os.kill(first.pid, number)
        rig.answering.set()
        rig.all_wake_again()
        assert "Taking over from" in rig.output(second) and begun.items() <= rolls(rig).items()
        if number == signal.SIGKILL:
            rig.stop(second)
            rig.check()
            return
        os.kill(first.pid, signal.SIGCONT)
        rig.stop(first, second)
        # Both workers' replies were paid for and are on record; only one was traded on.
        assert rig.count(Call) == len(rig.model.requests) >= rig.finished() + 3
        shared_user.run("audit")


def test_a_dead_worker_of_the_same_home_is_not_waited_for(user):
    with Rig(user, 3, run={"worker_timeout_seconds": 86_400}) as rig:
        first = caught_in_calls(rig, 3)
        second = rig.ready(rig.start())
        rig.kill(first)
        rig.answering.set()
        rig.all_wake_again()
        rig.stop(second)
        rig.check()


def test_workers_on_different_files_say_so(shared_user, tmp_path):
    with Rig(shared_user, 1, markets=0, run={"worker_timeout_seconds": 3}) as rig:
        first = rig.ready(rig.start())
        rig.user = UserHome(tmp_path / "other", shared_user.database_url)
        rig.user.configure(rig.model.entry(), site={"port": 0})
        rig.start()
        until(lambda: "runs on other settings or mandates" in rig.output(first))
        # The other beats every 6 s, by its own default timeout.
        assert "Taking over" not in rig.output(first)


def test_a_transaction_left_idle_loses_its_locks(shared_user):
    url = shared_user.home.ledger_url
    with (
        Ledger(url) as other,
        Ledger(url, stall_seconds=3) as frozen,
        pytest.raises(DBAPIError),
        frozen.write() as session,
    ):
        lock(session, "budget")
        with other.write() as waiting:
            lock(waiting, "budget")


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_restarting_the_database_loses_nothing(tmp_path, mode):
    with Postgres() as server, Rig(UserHome(tmp_path, server.new_database()), 12) as rig:
        workers = [rig.ready(worker) for worker in (rig.start(), rig.start())]
        rig.progress(6)
        bets = rig.bets()
        server.stop(mode)
        try:
            until(lambda: all("Trying again" in rig.output(worker) for worker in workers))
        finally:
            server.start()
        rig.all_wake_again()
        rig.stop(*workers)
        rig.check()
        assert bets <= rig.bets() and rig.count(Call) == len(rig.model.requests)


def next_release(folder):
    """This one with a further step in the wakeup, and a change to the ledger's format."""
    package = shutil.copytree(ROOT / "modelrank", folder / "modelrank")
    graph, hook = package / "agents" / "graph.py", "def _open("
    head, _, rest = graph.read_text().partition(hook)
    step = '    runtime.context.steps.step("new", list)\n'
    graph.write_text(head + hook + rest.replace("\n", f"\n{step}", 1))
    (package / "ledger/migrations/versions/9999_next.py").write_text(
        "from alembic import op\n"
        f"revision, down_revision = '9999', '{schema.revisions()[-1]}'\n"
        "def upgrade(): op.execute('ALTER TABLE wakeups ADD COLUMN mood TEXT')\n"
    )
    return folder


def test_an_upgrade_finishes_the_work_in_flight(any_user, tmp_path):
    release = next_release(tmp_path / "next")

    def upgraded(*arguments):
        options = {"cwd": release, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with any_user.start(*arguments, **options) as process:
            output = process.communicate()[0]
        assert process.returncode == 0 and "Unexpected" not in output, output

    with Rig(any_user, 4, run={"concurrency": 2}) as rig:
        rig.kill(caught_in_calls(rig, 2))
        begun = rolls(rig)
        rig.answering.set()
        upgraded("run", "--once")
        upgraded("audit")
        with rig.world.ledger.read() as session:
            done = session.exec(select(Wakeup.strategy, Wakeup.status)).all()
        assert set(done) == {(f"s{n}", "forecast") for n in range(4)}
        assert len(begun) == 2 and begun.items() <= rolls(rig).items()
        assert "from a newer ModelRank" in any_user.attempt("run").err
