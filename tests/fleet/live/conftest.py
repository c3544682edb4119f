from contextlib import ExitStack

import pytest

from modelrank.fleet.live.worker import Worker
from tests.support.fleet import until


class Driven:
    """A real worker in this process, whose clock and ticks the test drives."""

    def __init__(self, world):
        self.world, self.worker, self._stack = world, None, ExitStack()

    def start(self):
        self.worker = self._stack.enter_context(Worker(self.world.user.home, self.world.clock))
        return self

    def stop(self):
        self._stack.close()

    def tick(self, *, ignoring=(), **later):
        """Let time pass, tick, and wait for the work that this began."""
        self.world.pass_time(**later)
        self.worker.tick()
        until(lambda: self.worker.engine.in_flight().keys() <= set(ignoring))

    def reload(self):
        """A changed file is read once it has held still for two ticks."""
        self.tick(seconds=3)
        self.tick(seconds=3)


@pytest.fixture
def driven(world):
    made = Driven(world)
    yield made
    made.stop()
