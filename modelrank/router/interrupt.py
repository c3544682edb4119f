"""After Ctrl-C, nothing new is sent by any thread, and the calls in flight can be named."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

POLL_SECONDS = 0.1


@dataclass
class Interrupt:
    """The state of a Ctrl-C. Its flags use no lock, since a signal's handler sets them."""

    stopping: bool = False
    # The calls in flight are no longer waited for.
    abandoning: bool = False
    _flying: list[str] = field(default_factory=list)

    @contextmanager
    def calling(self, model: str) -> Iterator[None]:
        self._flying.append(model)
        try:
            yield
        finally:
            self._flying.remove(model)

    def in_flight(self) -> Counter[str]:
        """Returns the number of calls in flight, by the model's name."""
        return Counter(self._flying.copy())

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.stopping and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))


interrupt = Interrupt()
