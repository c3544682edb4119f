"""Defines `modelrank run`, which runs the live strategies, the scheduled jobs and the site."""

import gc
import os
import sys
from contextlib import ExitStack
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.home import find_home
from modelrank.cli.interrupts import stop_event
from modelrank.cli.shared import show, tell
from modelrank.config.secrets import redact

if TYPE_CHECKING:
    from modelrank.fleet.live.once import Summary
    from modelrank.fleet.live.worker import Worker

app = typer.Typer()


@app.command()
def run(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="The site's port.")] = None,
    host: Annotated[str | None, typer.Option(help="The address that the site listens on.")] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Run each strategy once, update the board and exit.")
    ] = False,
) -> None:
    """Run the strategies on live markets, with the scheduled jobs and the site, until stopped."""
    with stop_event() as stop, ExitStack() as stack:
        from modelrank.config import logfile
        from modelrank.fleet.live.once import run_once
        from modelrank.fleet.live.worker import Worker
        from modelrank.operations import alerts, watchdog

        home = find_home()
        stack.callback(logfile.start(home))
        worker = Worker(home, more_jobs=[alerts.jobs], once=once, stop=stop)
        try:
            with worker:
                if once:
                    _report(run_once(worker, stop))
                else:
                    stack.enter_context(watchdog.watched(home))
                    # Several processes may run from one folder. Only the first serves the site,
                    # unless --port is given.
                    if worker.lock.number == 1 or port is not None:
                        from modelrank.web.server import serving

                        show(f"The site is at {stack.enter_context(serving(home, host, port))}")
                    _keep_running(worker, stop)
        finally:
            if worker.cut_off:
                tell(f"{worker.cut_off} did not finish in time, and will be taken up again.")
                if failure := sys.exception():
                    tell(redact(str(failure)))
                sys.stdout.flush()
                failed = once or failure is not None
                # An ordinary exit would wait for the threads of the unfinished work.
                os._exit(int(failed))


def _keep_running(worker: "Worker", stop: Event) -> None:
    from modelrank.router.provider import load_litellm

    setup = worker.setup
    if setup.fleet.settings.pool:
        load_litellm()
    # The libraries' objects last as long as the process, so the garbage collector is told to skip
    # them. Scanning them would stall every thread.
    gc.freeze()
    worker.keep_schedule()
    tell(
        f"Running as {worker.lock.name}. Strategies: {len(setup.strategies)}. "
        f"Models: {len(setup.fleet.settings.pool)}. "
        f"Budget: ${setup.fleet.settings.budget.usd_per_day:g} a day. Ctrl-C stops it."
    )
    while not stop.wait(0.2):
        pass


def _report(summary: "Summary") -> None:
    counts = summary.wakeups
    finished = counts["forecast"] + counts["hold"] + counts["failed"]
    show(
        f"Wakeups: {finished} ({counts['hold']} held, {counts['failed']} failed). "
        f"Forecasts: {summary.forecasts}. Bets: {summary.bets}."
    )
    if counts["failed"]:
        tell(f"The last failure: {summary.errors.get('failed')}")
    if summary.absences:
        tell("\n".join([*summary.absences, "`modelrank resume --model NAME` calls one back."]))
    if summary.paused:
        tell("The fleet is paused. `modelrank resume` lets it wake.")
    elif counts["waiting"]:
        tell(f"The budget ran out, with {counts['waiting']} waiting: {summary.errors['waiting']}")
