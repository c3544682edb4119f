"""Runs queued work with DBOS, which stores its queues in the ledger's database.

One queue holds the wakeups, which are strategies' turns to forecast. The other holds recurring jobs
and panels, in which the other entrants answer the same markets for comparison. A *workflow* is
DBOS's word for one queued run of a function.
"""

import ctypes
import logging
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import timedelta
from functools import partial
from threading import Timer
from typing import Any, TypeVar

from dbos import DBOS, SetEnqueueOptions, SetWorkflowID
from dbos import error as dbos_error
from sqlalchemy import event
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session
from structlog.contextvars import bound_contextvars

from modelrank.agents.graph import wake
from modelrank.agents.panels import ask_member
from modelrank.agents.steps import Steps
from modelrank.config.errors import ModelRankError, TryLater
from modelrank.config.logs import log
from modelrank.fleet.live import timetable
from modelrank.fleet.live.loading import FleetSetup
from modelrank.ledger import health
from modelrank.ledger.database import Ledger, patiently

T = TypeVar("T")
# These names, and the workflows' arguments, are stored with work in flight.
# A change to them needs a migration that cancels such work.
VERSION, WAKEUP, JOB = "1", "wakeup", "job"
PANEL = "panel"
POLL_SECONDS = {WAKEUP: 0.25, JOB: 1.0}
# DBOS frees a finished workflow's place in the queue only after storing its result, which takes
# about this long.
FILING_SECONDS = 0.01
KEPT_WORKFLOWS = 500
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
# A job that raises TryLater runs again within this long, whatever its schedule says.
TRY_LATER = timedelta(minutes=10)
_list_workflows = partial(DBOS.list_workflows, load_input=False, load_output=False)


class PatientSteps(Steps):
    """Steps that wait out a database outage, since a paid reply may exist only in memory."""

    def step(self, name: str, work: Callable[[], T]) -> T:
        return patiently(work)

    def transaction(self, name: str, work: Callable[[Session], T]) -> T:
        return patiently(partial(super().transaction, name, work))


class Engine:
    """Queues tasks and runs them. A process has one engine, and no task runs twice at once.

    A task is "wakeup/<strategy>" (a turn to forecast), "job/<name>" (recurring work) or
    "panel/<model id>" (answers asked only to compare entrants). Panels run in the jobs' queue, so
    that a slow entrant does not use up one of the limited places for wakeups.
    """

    def __init__(self, ledger: Ledger, worker: str, setup: Callable[[], FleetSetup]) -> None:
        self._ledger = ledger
        self._worker = worker
        self._setup = setup
        self._connections = ledger.spare_engine()
        if ledger.is_sqlite:
            event.listen(self._connections, "connect", _spare_the_disk)
        self._running: set[object] = set()
        self.is_open = False

    def launch(self) -> None:
        logging.getLogger("dbos").handlers = [_ToLog()]
        logging.getLogger("dbos").propagate = False
        # DBOS connects through our SQLAlchemy engine, and reads only the dialect from this URL.
        url = "sqlite:///ledger" if self._ledger.is_sqlite else "postgresql://user@host/ledger"
        DBOS(
            config={
                "name": "modelrank",
                "system_database_url": url,
                "system_database_engine": self._connections,
                "application_version": VERSION,
                "executor_id": self._worker,
                "use_listen_notify": False,
                "log_level": "WARNING",
            }
        )
        self._workflows = self._define(PatientSteps(self._ledger))
        DBOS.launch()
        self.resize()
        self.is_open = True

    def _define(self, steps: Steps) -> dict[str, Callable[..., None]]:
        """Registers the three workflows with DBOS, and returns them by name.

        After a crash a workflow runs again from its start. That is safe, since the ledger holds the
        entrant that was chosen to answer and any reply that was paid for.
        """

        @DBOS.workflow(name=WAKEUP)
        def wakeup(strategy: str, slot: str | None, paced: bool) -> None:
            fleet = self._setup().fleet if paced else self._setup().unpaced
            self._tracked(lambda: wake(fleet, steps, strategy, slot), strategy=strategy)
            Timer(FILING_SECONDS, _fill_free_places).start()

        @DBOS.workflow(name=JOB)
        def job(name: str) -> None:
            setup = self._setup()
            self._tracked(lambda: patiently(lambda: run_job(setup, name)), job=name)

        @DBOS.workflow(name=PANEL)
        def panel(model_id: str) -> None:
            self._tracked(lambda: ask_member(self._setup().fleet, int(model_id)), panel=model_id)

        return {WAKEUP: wakeup, JOB: job, PANEL: panel}

    def _tracked(self, work: Callable[[], object], **what: str) -> None:
        """Runs a task, counts it as running meanwhile, and logs any error under `what`."""
        self._running.add(work)
        try:
            work()
        except Exception as error:
            log.error(f"Unexpected {type(error).__name__}: {error}", **what)
            log.debug("traceback", exc_info=True, **what)
            if strategy := what.get("strategy"):
                now = self._setup().fleet.clock.now()
                fault = f"{type(error).__name__}: {error}"
                with suppress(DBAPIError, ModelRankError), self._ledger.write() as session:
                    health.report(session, "wakeup", strategy, now, error=fault)
        finally:
            self._running.discard(work)

    def resize(self) -> None:
        limits = {WAKEUP: self._setup().fleet.settings.run.concurrency, JOB: None}
        self._queues = {
            name: DBOS.register_queue(
                name,
                worker_concurrency=limit,
                polling_interval_sec=POLL_SECONDS[name],
                on_conflict="always_update",
            )
            for name, limit in limits.items()
        }

    def start(self, task: str, slot: str | None, *, turn: str, paced: bool = True) -> None:
        """Queues the task, unless it is queued or running, or was already queued for this `turn`.

        `turn` names the occasion, such as the time at which the task fell due.
        """
        kind, _, name = task.partition("/")
        arguments = (name, slot, paced) if kind == WAKEUP else (name,)
        queue = JOB if kind == PANEL else kind
        with (
            suppress(dbos_error.DBOSQueueDeduplicatedError),
            SetWorkflowID(f"{task}@{turn}"),
            SetEnqueueOptions(deduplication_id=name),
        ):
            self._queues[queue].enqueue(self._workflows[kind], *arguments)
        DBOS.wake_queue(queue)

    def in_flight(self) -> dict[str, str]:
        """Returns, by task, the id of each workflow that is queued or running on any worker."""
        found = _list_workflows(queues_only=True)
        return {w.workflow_id.rpartition("@")[0]: w.workflow_id for w in found}

    def busy_workers(self) -> set[str]:
        found = _list_workflows(queues_only=True, status="PENDING")
        return {workflow.executor_id for workflow in found if workflow.executor_id}

    def recover(self, workers: Collection[str]) -> None:
        DBOS.recover_workflows(list(workers))

    def stop(self, seconds: int) -> int:
        """Takes no more work, waits up to `seconds`, and returns how many tasks still run."""
        self.is_open = False
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=seconds)
        self._connections.dispose()
        return len(self._running)


def _fill_free_places() -> None:
    with suppress(dbos_error.DBOSException):  # The engine may have stopped.
        DBOS.wake_queue(WAKEUP)


def _spare_the_disk(connection: Any, _record: object) -> None:
    """Stops DBOS's SQLite connections from syncing to disk at each commit.

    The ledger's next commit syncs the shared write-ahead log, and so whatever DBOS wrote before.
    """
    connection.execute("PRAGMA synchronous=NORMAL")


def forget_finished() -> None:
    """Deletes DBOS's rows for old finished workflows, since the ledger has their results."""
    while old := _list_workflows(
        status=_FINISHED, sort_desc=True, offset=KEPT_WORKFLOWS, limit=500
    ):
        DBOS.delete_workflows([workflow.workflow_id for workflow in old])


class _ToLog(logging.Handler):
    """Passes DBOS's messages to our log, at debug level unless they are errors.

    That keeps its warnings off the terminal, where an outage would repeat them for every thread.
    """

    def emit(self, record: logging.LogRecord) -> None:
        note = log.error if record.levelno >= logging.ERROR else log.debug
        note(record.getMessage(), source="dbos")


def run_job(setup: FleetSetup, name: str) -> None:
    """Runs one job, and records in the ledger how long it took and whether it failed."""
    job = setup.jobs.get(name)
    if job is None:  # The job was turned off while it was queued.
        return
    fleet = setup.fleet
    started = time.monotonic()
    failure = None
    with bound_contextvars(job=name):
        try:
            patiently(lambda: job.run(fleet))
        except Exception as error:
            failure = error
            log.warning(f"The job failed: {_describe(error)}")
            log.debug("traceback", exc_info=True)
    _return_memory()
    now = fleet.clock.now()
    detail = {"schedule": job.schedule, "seconds": round(time.monotonic() - started, 3)}
    with fleet.ledger.write() as session:
        health.report(session, "job", name, now, error=_describe(failure), detail=detail)
        if isinstance(failure, TryLater):
            timetable.bring_forward(session, f"job/{name}", now + TRY_LATER)


def _return_memory() -> None:
    """Asks glibc to give freed memory back to the system.

    Otherwise each thread would keep as much memory as its largest job ever used.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _describe(error: Exception | None) -> str | None:
    if error is None:
        return None
    return str(error) if isinstance(error, ModelRankError) else f"{type(error).__name__}: {error}"
