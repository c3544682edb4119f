"""Handles Ctrl-C and SIGTERM, so that a command stops without losing replies that it paid for.

Every command runs in `interruptible`. `modelrank run` also uses `stop_event`, so that a worker
can finish its work in flight. Any other command is cut short.
"""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from modelrank.cli.shared import tell
from modelrank.router.interrupt import interrupt

QUIET_SECONDS = 1.0
SIGNALS = signal.SIGINT, signal.SIGTERM


def interruptible() -> AbstractContextManager[None]:
    """Makes Ctrl-C and SIGTERM raise KeyboardInterrupt in the block, and stop any new calls.

    The command thus cleans up as it ends: it stores paid replies, removes scratch files and stops
    Ollama.
    """
    # A shell starts its background jobs with SIGINT ignored, and that is left as it is.
    ignored = signal.getsignal(signal.SIGINT) is signal.SIG_IGN
    return _handled_by(_interrupt, [signal.SIGTERM] if ignored else SIGNALS)


@contextmanager
def stop_event() -> Iterator[threading.Event]:
    """Yields an event that the first Ctrl-C or SIGTERM sets. A second ends the process at once."""
    stop = threading.Event()

    def begin_stopping() -> None:
        tell("Finishing the work in flight. Ctrl-C again stops at once.")
        stop.set()

    def handle(*_: object) -> None:
        for number in SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        # A new thread sets the event, since the interrupted thread may be holding its lock.
        threading.Thread(target=begin_stopping).start()

    with _handled_by(handle, SIGNALS):
        yield stop


@contextmanager
def _handled_by(handler: Callable[[int, object], None], numbers: Iterable[int]) -> Iterator[None]:
    """Has `handler` handle these signals in the block. Outside the main thread it does nothing."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in numbers if is_main}
    try:
        yield
    finally:
        # After an interrupt the handlers stay, since the process may still wait for its threads as
        # it exits, and a further Ctrl-C must end that wait.
        if not interrupt.stopping:
            for number, earlier in before.items():
                signal.signal(number, earlier)


def _interrupt(number: int, _frame: object) -> None:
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
