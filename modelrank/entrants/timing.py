"""Waiting for work that may never end."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from threading import Thread
from typing import TypeVar

from modelrank.router.budget import OverBudget
from modelrank.router.interrupt import POLL_SECONDS, interrupt
from modelrank.router.router import INTERRUPTED

T = TypeVar("T")


def within(seconds: float, work: Callable[[], T]) -> T:
    """Raises TimeoutError, or OverBudget if the user will not wait. The work is left to itself."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    deadline = time.monotonic() + seconds
    Thread(target=copy_context().run, args=[run], daemon=True).start()
    while not outcome.done() and (left := deadline - time.monotonic()) > 0:
        if interrupt.abandoning:
            raise OverBudget(INTERRUPTED)
        wait([outcome], min(left, POLL_SECONDS))
    return outcome.result(timeout=0)
