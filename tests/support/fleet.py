"""A live fleet of real processes against a loopback model, and what must stay true of it."""

import multiprocessing
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import count, pairwise
from pathlib import Path
from threading import Event

from sqlmodel import col, func, select

from modelrank.cli.main import main
from modelrank.config.clock import SystemClock
from modelrank.ledger.database import patiently
from modelrank.ledger.tables import UNFINISHED, Bet, Call, Forecast, Reservation, Wakeup
from tests.support.home import UserHome
from tests.support.models import ModelServer, forecasting
from tests.support.postgres import Postgres
from tests.support.world import World

# A fork of a process that has done its imports starts in a tenth of the time.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.support.preloaded", __name__])
PATIENCE = 600


def until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


@contextmanager
def scratch_home(database):
    """For benchmarks: a home on "sqlite" or "postgresql", which is removed afterwards."""
    with ExitStack() as stack:
        server = {"sqlite": nullcontext, "postgresql": Postgres}[database.lower()]
        running = stack.enter_context(server())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        yield UserHome(folder, running and running.new_database())


def add_strategies(user, number, schedule):
    for n in range(number):
        front = f"generalist: true\nschedule: {schedule}"
        user.mandate(f"s{n}", f"---\n{front}\n---\nYou are <s{n}>.\n")


def asker(body):
    return re.search(r"<(s\d+)>", str(body["messages"]))[1]


def _command(environment, log, arguments):
    os.environ.update(environment)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout.reconfigure(line_buffering=True)
    main(arguments)


class Rig(ExitStack):
    """Every strategy reviews every market at each wakeup, and the model keeps changing its mind."""

    def __init__(
        self, user, strategies, markets=10, schedule="every 1s", delay=0.05, virtual=False, **tables
    ):
        super().__init__()
        self.user, self.world, self.logs, self.delay = user, World(user), {}, delay
        self.overlaps, self._asking, self._numbers = [], Counter(), count()
        self.answering = Event()
        self.answering.set()
        self.enter_context(self.world.ledger)
        self.model = self.enter_context(ModelServer(self._answer))
        self.callback(self.answering.set)
        dice = random.Random(0)
        self._forecast = forecasting(lambda *_: dice.randint(10, 90))
        add_strategies(user, strategies, schedule)
        defaults = {
            "strategies": {"per_market": strategies},
            "site": {"port": 0},
            "wakeup": {"review_hours": 0},
            "budget": {"usd_per_day": 1e6},
        }
        if not virtual:
            self.world.clock = SystemClock()
        self.world.configure(self.model.entry("a"), self.model.entry("b"), **defaults | tables)
        self.world.offer(*(f"m{n}" for n in range(markets)))

    def _answer(self, body):
        name = asker(body)
        self._asking[name] += 1
        if self._asking[name] > 1:
            self.overlaps.append(name)
        time.sleep(self.delay)
        self.answering.wait()
        self._asking[name] -= 1
        return self._forecast(body)

    def start(self, *arguments, env=None):
        log = self.user.path / f"output-{next(self._numbers)}.txt"
        log.touch()
        given = self.user.environment | (env or {}), log, list(arguments or ["run"])
        process = FORKS.Process(target=_command, args=given)
        process.start()
        self.logs[process] = log
        self.callback(self.kill, process)
        return process

    def output(self, process):
        return self.logs[process].read_text()

    def ready(self, process):
        until(lambda: "Running as" in self.output(process) or not process.is_alive())
        assert process.is_alive(), self.output(process)
        return process

    def kill(self, process):
        if process.is_alive():
            process.kill()
        process.join()

    def stop(self, *processes):
        for process in processes:
            self.ready(process).terminate()
        for process in processes:
            process.join(PATIENCE)
            assert process.exitcode == 0, self.output(process)

    def count(self, table, *conditions):
        def read():
            with self.world.ledger.read() as session:
                query = select(func.count()).select_from(table).where(*conditions)
                return session.exec(query).one()

        return patiently(read)

    def finished(self):
        return self.count(Wakeup, Wakeup.status == "forecast")

    def unfinished(self):
        return self.count(Wakeup, col(Wakeup.status).in_(UNFINISHED))

    def progress(self, wakeups):
        goal = self.finished() + wakeups
        until(lambda: self.finished() >= goal)

    def all_wake_again(self):
        since, names = SystemClock().now(), set(self.world.fleet.mandates)
        query = select(Wakeup.strategy).where(Wakeup.time > since, Wakeup.status == "forecast")

        def woken():
            with self.world.ledger.read() as session:
                return set(session.exec(query))

        until(lambda: patiently(woken) == names)

    def bets(self):
        return {(bet.id, bet.wakeup, bet.market, bet.stake) for bet in self.world.rows(Bet)}

    def check(self):
        """With every worker stopped. `audit` covers mana, and each bet against its forecast."""
        self.user.run("audit")
        for process in self.logs:
            assert not re.search("Traceback|Unexpected", self.output(process)), self.output(process)
        calls, wakeups = self.world.rows(Call), self.world.rows(Wakeup)
        self._check_payments(calls)
        answered = Counter(call.wakeup for call in calls if call.status == "ok")
        assert answered == {wakeup.id: 1 for wakeup in wakeups}
        forecasts = Counter(forecast.wakeup for forecast in self.world.rows(Forecast))
        assert forecasts == {wakeup.id: len(wakeup.markets) for wakeup in wakeups}
        in_order = sorted(wakeups, key=lambda wakeup: (wakeup.strategy, wakeup.time))
        for first, second in pairwise(in_order):
            assert first.strategy != second.strategy or first.finished_at <= second.time

    def _check_payments(self, calls):
        """The ledger knows of each request, and none followed a stored reply to the same."""
        keys = {row.request_id: row.key for row in [*calls, *self.world.rows(Reservation)]}
        sent = defaultdict(list)
        for request in self.model.requests:
            request_id = request.headers["x-litellm-call-id"]
            sent[keys[request_id]].append(request_id)
        for call in calls:
            assert call.status == "error" or sent[call.key][-1] == call.request_id, call.key
