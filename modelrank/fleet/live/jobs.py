"""Running one job, and recording how it fared."""

import ctypes
import sys
import time
from datetime import timedelta

from structlog.contextvars import bound_contextvars

from modelrank.config.errors import ModelRankError, TryLater
from modelrank.config.logs import log
from modelrank.fleet.live import timetable
from modelrank.fleet.live.loading import FleetSetup
from modelrank.ledger import health
from modelrank.ledger.database import patiently

TRY_LATER = timedelta(minutes=10)


def run_job(setup: FleetSetup, name: str) -> None:
    job, fleet = setup.jobs.get(name), setup.fleet
    if job is None:  # The job was turned off while it was queued.
        return
    started, failure = time.monotonic(), None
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
