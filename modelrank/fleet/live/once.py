"""Carries out `run --once`: some jobs, one turn for every strategy, and then the other jobs."""

import uuid
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from threading import Event

from sqlmodel import Session, col, func, or_, select

from modelrank.agents import panels, queue
from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.evidence.fetching import await_late_replies
from modelrank.fleet.live.tick import check_markets
from modelrank.fleet.live.worker import Worker
from modelrank.ledger import meta
from modelrank.ledger.database import patiently
from modelrank.ledger.tables import UNFINISHED, Bet, Forecast, Wakeup
from modelrank.ledger.tables.panels import PanelSeat
from modelrank.router import availability
from modelrank.router.provider import load_litellm

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Summary:
    """What one `run --once` did.

    `wakeups` counts the strategies' turns by status, and `errors` holds the latest error for each
    status.
    """

    wakeups: Counter[str]
    errors: dict[str, str]
    forecasts: int
    bets: int
    paused: bool
    absences: list[str]


def run_once(worker: Worker, stop: Event) -> Summary:
    setup, fleet = worker.setup, worker.setup.fleet
    slot = f"once-{uuid.uuid4().hex[:12]}"
    began = fleet.clock.now()

    def finish(tasks: Collection[str]) -> None:
        for task in tasks:
            worker.engine.start(task, slot, turn=slot, paced=False)
        _wait(worker, tasks, stop)

    def run_jobs(when: str) -> None:
        for job in setup.jobs.values():
            if job.once == when:
                finish([f"job/{job.name}"])

    run_jobs("before")
    with worker.ledger.read() as session:
        check_markets(session)
        order = _longest_waiting_first(session, setup.strategies)
        busy = queue.strategies_with_work(session, fleet.clock.now(), fleet.settings)
    if busy and fleet.settings.pool:
        load_litellm()  # among running wakeups, the import takes several times as long
    finish([f"wakeup/{name}" for name in order])
    _finish_panels(worker, stop)
    run_jobs("after")
    if not stop.is_set():
        await_late_replies()
    with worker.ledger.read() as session:
        return _summary(session, fleet, began)


def _finish_panels(worker: Worker, stop: Event) -> None:
    """Has the entrants answer the markets on which they are still to be compared.

    Each answer that is owed has a `PanelSeat` row. A round should settle at least one, so the
    number of those rows limits the rounds.
    """
    with worker.ledger.read() as session:
        seats = session.exec(select(func.count()).select_from(PanelSeat)).one()
    for _ in range(seats):
        with worker.ledger.read() as session:
            tasks = [f"panel/{model_id}" for model_id in panels.seated_models(session)]
        if not tasks:
            return
        for task in tasks:
            worker.engine.start(task, None, turn=uuid.uuid4().hex)
        _wait(worker, tasks, stop)


def _wait(worker: Worker, tasks: Collection[str], stop: Event) -> None:
    """Waits until the runs of these tasks that are now queued or running have ended.

    If a task was already running when we asked for it, that run is the one that is waited for.
    """
    ours = {work for task, work in patiently(worker.engine.in_flight).items() if task in tasks}
    while ours and not stop.wait(POLL_SECONDS):
        ours &= set(patiently(worker.engine.in_flight).values())
    if stop.is_set():
        raise ModelRankError("Stopped early. The next run takes up what is left.")


def _longest_waiting_first(session: Session, strategies: Collection[str]) -> list[str]:
    """Sorts strategies by when they last ran, so a small budget does not always go to the first."""
    finished = select(Wakeup.strategy, func.max(Wakeup.finished_at)).group_by(Wakeup.strategy)
    last = {name: time.timestamp() for name, time in session.exec(finished) if time}
    return sorted(strategies, key=lambda name: last.get(name, 0.0))


def _summary(session: Session, fleet: Fleet, began: datetime) -> Summary:
    ours = or_(col(Wakeup.finished_at) >= began, col(Wakeup.status).in_(UNFINISHED))
    query = select(Wakeup.status, Wakeup.error).where(ours).order_by(col(Wakeup.time))
    rows = session.exec(query).all()
    pool, now = availability.pool_rows(session, fleet.settings), fleet.clock.now()
    absent = availability.absences(session, fleet.settings, pool, now)
    return Summary(
        Counter(status for status, _ in rows),
        {status: error for status, error in rows if error},
        forecasts=session.exec(select(func.count()).where(Forecast.time >= began)).one(),
        bets=session.exec(select(func.count()).where(Bet.time >= began)).one(),
        paused=meta.is_paused(session),
        absences=[absence.message for absence in absent.values()],
    )
