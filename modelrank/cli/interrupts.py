"""Handles Ctrl-C and SIGTERM, so that a command stops without losing replies that it paid for."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from modelrank.cli.shared import tell
from modelrank.router.interrupt import interrupt

QUIET_SECONDS = 1.0


@contextmanager
def interruptible() -> Iterator[None]:
    """Makes Ctrl-C and SIGTERM raise KeyboardInterrupt in the block, and stop any new calls.

    The command thus cleans up as it ends: it stores paid replies, removes scratch files and stops
    Ollama. Outside the main thread this does nothing, since only that thread can handle signals.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # A shell's background job is meant to ignore Ctrl-C.
    ignored = signal.getsignal(signal.SIGINT) is signal.SIG_IGN
    numbers = [signal.SIGTERM] if ignored else [signal.SIGINT, signal.SIGTERM]
    before = {number: signal.signal(number, _handle) for number in numbers}
    try:
        yield
    finally:
        # After an interrupt the handlers stay, since the process may still wait for its threads as
        # it exits, and a further Ctrl-C must end that wait.
        if not interrupt.stopping:
            for number, handler in before.items():
                signal.signal(number, handler)


def _handle(number: int, _frame: object) -> None:
    """Stops the command more forcefully with each signal.

    The first signal raises KeyboardInterrupt. The second gives up on the calls in flight, if there
    are any. Otherwise, and on the third, the process ends at once.
    """
    if not interrupt.stopping:
        interrupt.stopping = True
        notice = threading.Timer(QUIET_SECONDS, _say_what_is_awaited)
        notice.daemon = True
        notice.start()
        raise KeyboardInterrupt
    if interrupt.in_flight() and not interrupt.abandoning:
        interrupt.abandoning = True
        return
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _say_what_is_awaited() -> None:
    calls = ", ".join(f"{count} to {name}" for name, count in sorted(interrupt.in_flight().items()))
    if calls:
        tell(
            f"Waiting for calls that are already being paid for: {calls}. Nothing new is sent. "
            "Ctrl-C again gives them up."
        )
    else:
        tell("Waiting for downloads and writes in progress to end. Ctrl-C again stops at once.")
