"""Spacing out the starts of wakeups.

Wakeups that start together queue for the processor together, get their replies together and queue
again, round after round. Spread out, each does its work while the others wait for their models.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean
from threading import Lock

# Under 1, so that the spacing is never what holds the rate down.
SHARE = 0.9
# About the processor time of a wakeup on a slow machine. A wider gap gains nothing.
WIDEST_GAP_SECONDS = 0.1
REMEMBERED = 32


class Spacing:
    def __init__(self) -> None:
        self._lock, self._last_start = Lock(), 0.0
        self._lasted: deque[float] = deque(maxlen=REMEMBERED)

    def book(self, now: float, at_a_time: int) -> float:
        """Take the next start, and return the seconds until it."""
        with self._lock:
            even = fmean(self._lasted) / at_a_time if self._lasted else 0.0
            self._last_start = max(now, self._last_start + min(SHARE * even, WIDEST_GAP_SECONDS))
            return self._last_start - now

    def note(self, seconds: float) -> None:
        with self._lock:
            self._lasted.append(seconds)

    @contextmanager
    def turn(self, at_a_time: int) -> Iterator[None]:
        time.sleep(self.book(time.monotonic(), at_a_time))
        began = time.monotonic()
        yield
        self.note(time.monotonic() - began)
