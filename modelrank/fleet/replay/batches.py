"""Runs strategies' turns in batches, whose calls are concurrent but take effect in a fixed order.

Each turn, or *wakeup*, draws an entrant at random, favouring cheap ones. All of a batch's draws are
stored before its first call. So no draw depends on a cost that varies with which reply came first,
and an interrupted batch resumes as it was.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event, Semaphore
from typing import TypeVar

from sqlmodel import Session, col, select

from modelrank.agents import panels, queue
from modelrank.agents.context import Fleet
from modelrank.agents.graph import carry_on
from modelrank.agents.opening import OpenedWakeup, open_wakeup
from modelrank.agents.steps import Steps
from modelrank.agents.trading import Result
from modelrank.config.errors import TryLater
from modelrank.ledger.tables import UNFINISHED, Wakeup
from modelrank.router import availability

T = TypeVar("T")
# Threads per concurrent call. The spare ones hold replies that wait for a slower, earlier one.
THREADS_PER_CALL = 4
_UNFINISHED = select(Wakeup.strategy).where(col(Wakeup.status).in_(UNFINISHED))


class _Abandoned(Exception):
    """Raised to stop a strategy's turn, which must not take effect before an unfinished one."""


@dataclass
class _OrderedSteps(Steps):
    """The steps of a strategy's turn, which write only after the `previous` turn has ended."""

    calls: Semaphore
    stopping: Event
    previous: Future[Result] | None

    def step(self, name: str, work: Callable[[], T]) -> T:
        if name != "answer":
            return work()
        with self.calls:
            if self.stopping.is_set():
                raise _Abandoned
            return work()

    def transaction(self, name: str, work: Callable[[Session], T]) -> T:
        if self.previous and self.previous.result().status == "waiting":
            raise _Abandoned
        return super().transaction(name, work)


def wake_until_reviewed(fleet: Fleet) -> Iterator[Result]:
    concurrency = fleet.settings.replay.concurrency
    calls, stopping = Semaphore(concurrency), Event()
    threads = ThreadPoolExecutor(concurrency * THREADS_PER_CALL)
    try:
        for plans in _batches(fleet):
            futures: list[Future[Result]] = []
            for plan in plans:
                previous = futures[-1] if futures else None
                steps = _OrderedSteps(fleet.ledger, calls, stopping, previous)
                futures.append(threads.submit(carry_on, fleet, steps, plan))
            for future in futures:
                if (result := future.result()).status == "waiting":
                    raise TryLater(f"The budget is used up: {result.error}")
                yield result
    finally:
        # Calls in flight are being paid for, so let their replies reach the ledger.
        stopping.set()
        threads.shutdown(cancel_futures=True)


def _batches(fleet: Fleet) -> Iterator[list[OpenedWakeup]]:
    """Yields the turns that an interruption left unfinished, and then batches of new ones."""
    with fleet.ledger.write() as session:
        unfinished = _open_each(session, fleet, set(session.exec(_UNFINISHED)))
    yield unfinished
    while plans := _open_batch(fleet):
        yield plans


def _open_batch(fleet: Fleet) -> list[OpenedWakeup]:
    """Opens and returns a turn for each strategy that has markets to forecast.

    First, the entrants give the answers that they owe for comparison on earlier markets.
    """
    panels.ask_all(fleet)
    with fleet.ledger.write() as session:
        busy = queue.strategies_with_work(session, fleet.clock.now(), fleet.settings)
        plans = _open_each(session, fleet, busy)
        if busy and not plans:
            _require_a_model(session, fleet)
        return plans


def _open_each(session: Session, fleet: Fleet, strategies: set[str]) -> list[OpenedWakeup]:
    return [
        plan for name in sorted(strategies) if (plan := open_wakeup(session, fleet, name, None))
    ]


def _require_a_model(session: Session, fleet: Fleet) -> None:
    settings, now = fleet.settings, fleet.router.wall.now()
    pool = availability.pool_rows(session, settings)
    if not availability.rollable(session, pool, settings, now):
        absent = availability.absences(session, settings, pool, now).values()
        raise TryLater("\n".join(["No model is answering.", *(x.message for x in absent)]))
