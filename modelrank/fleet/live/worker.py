"""Runs one process of the live fleet, and stops it if its ledger's file is lost."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Thread
from typing import Self

from sqlalchemy.exc import DBAPIError

from modelrank.config.clock import Clock, SystemClock
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.settings import Home
from modelrank.fleet.jobs import JobSource
from modelrank.fleet.live.engine import Engine
from modelrank.fleet.live.loading import FleetSetup, Loader
from modelrank.fleet.live.presence import Presence, lock_worker_name
from modelrank.fleet.live.rewinding import Rewinder
from modelrank.fleet.live.tick import Ticker
from modelrank.ledger.database import Ledger
from modelrank.ledger.file import Guard, LedgerFile

TICK_SECONDS, LONGEST_TICK_SECONDS = 0.5, 3.0
# Checking for due work may take at most this share of a core, so a large fleet checks less often.
TICK_SHARE = 0.08
BEATS_PER_TIMEOUT = 10
LONGEST_BEAT_SECONDS = 10.0
# PostgreSQL ends a transaction that is idle for this many worker timeouts. That is generous, since
# a job may compute for a while inside a transaction.
STALL_TIMEOUTS = 5
# The ledger's file is checked this often.
LOOK_SECONDS = 0.2


class Worker:
    """One process of the live fleet. Inside a `with` block, it runs the work that is queued.

    After `keep_schedule` is called, it also queues the work that falls due.
    """

    def __init__(
        self,
        home: Home,
        clock: Clock | None = None,
        more_jobs: Sequence[JobSource] = (),
        *,
        once: bool = False,
        stop: Event | None = None,
    ) -> None:
        """Prepares a worker. `once` means that it will run one round and keep no schedule.

        The worker sets `stop` if it cannot go on.
        """
        self._once = once
        self._stop = stop or Event()
        self._rewinder = Rewinder()
        self._more_jobs = more_jobs
        self._home, self._clock = home, clock or SystemClock()
        self._ticker: Ticker | None = None
        self._tick_seconds = TICK_SECONDS
        self.cut_off = 0
        """How many tasks were still running when the worker stopped."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stall = STALL_TIMEOUTS * self._home.settings().run.worker_timeout_seconds
            ledger = Ledger(self._home.ledger_url, upgrade=True, stall_seconds=stall)
            self.ledger = stack.enter_context(ledger)
            self._loader = Loader(self._home, self.ledger, self._clock, self._more_jobs, self._once)
            if self.ledger.file:
                watcher = _LedgerWatcher(self.ledger.file, self._clock, self._stop)
                stack.callback(watcher.close)
                stack.enter_context(_repeating(watcher.look, lambda: LOOK_SECONDS))
            self._rewinder.recover(self.setup)
            self.lock = stack.enter_context(lock_worker_name(self._home))
            self._presence = Presence(self.ledger, self.lock, self._clock)
            self._presence.beat(self.setup.digest, self._timeout)
            stack.callback(self._sign_off)
            self.engine = Engine(self.ledger, self.lock.name, lambda: self.setup)
            # The heartbeat stops only after the work has. Otherwise other workers would think this
            # one dead, and take over tasks that it is still finishing.
            stack.enter_context(_repeating(self._heartbeat, self._beat_seconds))
            stack.callback(self._finish)
            self.engine.launch()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def setup(self) -> FleetSetup:
        return self._loader.setup

    def keep_schedule(self) -> None:
        self._stack.enter_context(_repeating(self.tick, lambda: self._tick_seconds))

    def tick(self) -> None:
        began = time.thread_time()
        if self._stop.is_set():
            return
        self._loader.refresh()
        self._loader.restore_roster()
        if self._rewinder.recover(self.setup):
            self._ticker = None
        if self._ticker is None or self._ticker.setup is not self.setup:
            self._ticker = Ticker(self.engine, self.setup)
        self._ticker.tick()
        rest = (time.thread_time() - began) / TICK_SHARE
        self._tick_seconds = min(max(rest, TICK_SECONDS), LONGEST_TICK_SECONDS)

    @property
    def _timeout(self) -> float:
        return self.setup.fleet.settings.run.worker_timeout_seconds

    def _beat_seconds(self) -> float:
        return min(self._timeout / BEATS_PER_TIMEOUT, LONGEST_BEAT_SECONDS)

    def _heartbeat(self) -> None:
        self._presence.beat(self.setup.digest, self._timeout)
        self._presence.compare_files(self.setup.digest)
        if self.engine.is_open:
            self._presence.take_over(self.engine, self._timeout)

    def _finish(self) -> None:
        self.cut_off = self.engine.stop(self.setup.fleet.settings.run.shutdown_seconds)

    def _sign_off(self) -> None:
        with suppress(DBAPIError, ModelRankError):
            self._presence.leave()


@contextmanager
def _repeating(work: Callable[[], None], seconds: Callable[[], float]) -> Iterator[None]:
    """Repeats `work` on a thread until the block ends, with a rest of `seconds` between runs.

    It goes on after an error, and logs only the first failure in a row.
    """
    stopping = Event()

    def repeat() -> None:
        failing = False
        while not stopping.is_set():
            try:
                work()
                failing = False
            except Exception as error:
                if not failing and not stopping.is_set():
                    log.warning(f"Trying again after: {getattr(error, 'orig', None) or error!r}")
                    log.debug("traceback", exc_info=True)
                failing = True
            stopping.wait(seconds())

    thread = Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(timeout=10)  # The thread may be waiting for a database that is down.


class _LedgerWatcher:
    """Watches the ledger's file, and stops the worker if it is deleted, replaced or overwritten."""

    def __init__(self, file: LedgerFile, clock: Clock, stop: Event) -> None:
        self._file, self._clock, self._stop = file, clock, stop
        self._guard = Guard(file)
        self._loss: str | None = None

    def look(self) -> None:
        if self._guard.is_overwritten():
            self._guard.remove_log()
            log.error(
                f"The ledger at {self._file.path} was overwritten while in use, so the fleet "
                "stops. Check it with `modelrank audit`."
            )
            os._exit(1)  # Closing a connection would write the old ledger's log into the new file.
        if self._loss is None and (loss := self._file.loss()):
            self._loss = loss
            self._guard.remove_log()
            log.error(f"{loss} The fleet stops.")
            self._stop.set()

    def close(self) -> None:
        """Saves a copy of the ledger and raises an error, if its file was lost.

        Call this after all running work has ended, so that its replies are saved too.
        """
        try:
            self.look()
            if self._loss:
                saved = self._guard.save(self._clock.now())
                raise ModelRankError(
                    f"{self._loss} Its record is saved as {saved}, which `modelrank restore` reads."
                )
        finally:
            self._guard.close()
