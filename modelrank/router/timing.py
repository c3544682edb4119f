"""Waiting for work that may never end.

A blocked thread cannot be stopped, so the work runs in a thread that can be left behind.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from threading import Thread
from typing import TypeVar

from modelrank.router.budget import OverBudget
from modelrank.router.interrupt import POLL_SECONDS, interrupt

T = TypeVar("T")
INTERRUPTED = "It was interrupted, so nothing more is sent."


def in_thread(work: Callable[..., T], *arguments: object) -> Future[T]:
    """Starts the work in a daemon thread with the caller's context, and returns its future."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=copy_context().run, args=[run], daemon=True).start()
    return outcome


def within(seconds: float, work: Callable[[], T]) -> T:
    """Runs the work in a thread, and returns its result.

    Raises TimeoutError after `seconds`, or OverBudget if the user interrupts and will not wait.
    """
    deadline = time.monotonic() + seconds
    return until(lambda: deadline, work)


def until(deadline: Callable[[], float], work: Callable[[], T]) -> T:
    """Does what `within` does, for a `time.monotonic` deadline that may move meanwhile."""
    outcome = in_thread(work)
    while not outcome.done() and (left := deadline() - time.monotonic()) > 0:
        if interrupt.abandoning:
            raise OverBudget(INTERRUPTED, "interrupted")
        wait([outcome], min(left, POLL_SECONDS))
    if not outcome.done():
        raise TimeoutError
    return outcome.result()
