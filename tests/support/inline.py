"""The fleet's own tick and jobs, done in the calling thread and not by DBOS."""

from modelrank.agents.graph import wake
from modelrank.agents.panels import ask_member
from modelrank.agents.steps import Steps
from modelrank.fleet.live.engine import run_job
from modelrank.fleet.live.loading import Loader
from modelrank.fleet.live.presence import Presence, WorkerLock
from modelrank.fleet.live.tick import Ticker


class InlineEngine:
    """Does each task at once, and counts them. Alerts wait for the tick's end, as if queued."""

    def __init__(self, setup):
        self.setup = setup
        self.started = 0
        self._alerts_due = False

    def start(self, task, slot, *, turn):
        kind, _, name = task.partition("/")
        fleet = self.setup.fleet
        self.started += 1
        if kind == "wakeup":
            wake(fleet, Steps(fleet.ledger), name, slot)
        elif kind == "panel":
            ask_member(fleet, int(name))
        elif name == "alerts":
            self._alerts_due = True
        else:
            run_job(self.setup, name)

    def end_tick(self):
        if self._alerts_due:
            self._alerts_due = False
            run_job(self.setup, "alerts")

    def in_flight(self):
        return {}

    def resize(self):
        pass


class InlineWorker:
    def __init__(self, home, ledger, clock, more_jobs=(), name="here-1"):
        self.loader = Loader(home, ledger, clock, more_jobs, once=False)
        self._presence = Presence(ledger, WorkerLock(name, 1, home.path), clock)
        self.engine = self._ticker = None

    def beat(self):
        self._presence.beat(self.loader.setup.digest, 60)

    def tick(self):
        self.beat()
        # A changed file is read once it has held still between two looks.
        self.loader.refresh()
        self.loader.refresh()
        setup = self.loader.setup
        if self._ticker is None or self._ticker.setup is not setup:
            self.engine = InlineEngine(setup)
            self._ticker = Ticker(self.engine, setup)
        self._ticker.tick()
        self.engine.end_tick()
