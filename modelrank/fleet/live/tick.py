"""Finds the tasks that are due and queues them. Every worker repeats this check, the *tick*."""

from collections.abc import Collection
from datetime import datetime, timedelta

from sqlmodel import Session, select

from modelrank.agents import panels
from modelrank.config.clock import iso
from modelrank.config.logs import log
from modelrank.fleet.jobs import assignment_is_due
from modelrank.fleet.live import backlog, timetable
from modelrank.fleet.live.engine import Engine
from modelrank.fleet.live.loading import FleetSetup
from modelrank.ledger import health
from modelrank.ledger.tables import Market

# A task that was started outside its schedule and made no progress is not retried for this long.
TRY_AGAIN = timedelta(minutes=2)
SURVEY_EVERY = timedelta(seconds=3)
# Finding the strategies that need an extra turn means reading all their waiting markets. After a
# search that finds none, the next one waits this long.
EXTRAS_EVERY = timedelta(seconds=30)
# After the fleet has been down this long, the strategies' missed turns wait for fresh prices, or
# they would find nothing to trade.
DOWNTIME = timedelta(minutes=10)
LONGEST_WAIT_FOR_PRICES = timedelta(minutes=5)
ADVICE = "Add markets with `modelrank markets import FILE`, or try `modelrank demo`."


class Ticker:
    """Queues the tasks that are due, under one reading of the settings and strategy files.

    Each reload makes a new ticker, which forgets what was tried, so that work held up by a spending
    cap is retried as soon as the cap is raised. It does no work itself, so that nothing slow or
    broken can hold up the schedule.
    """

    def __init__(self, engine: Engine, setup: FleetSetup) -> None:
        self.setup = setup
        self._engine = engine
        self._fleet = setup.fleet
        self._began = self._ticked = self._back_at = self._survey_at = self._fleet.clock.now()
        self._tried: dict[str, datetime] = {}
        self._in_flight: set[str] = set()
        self._extras_at = self._began
        self._extra_slots: dict[str, str] = {}
        self._seats_tried: dict[int, tuple[datetime, int]] = {}
        self._had_markets = True
        with self._fleet.ledger.write() as session:
            timetable.sync(session, setup, self._began)
        engine.resize()

    def tick(self) -> None:
        now = self._fleet.clock.now()
        self._in_flight = set(self._engine.in_flight())
        if now - self._ticked > DOWNTIME:
            self._back_at = now
        self._ticked = now
        self._tried = {task: at for task, at in self._tried.items() if now - at < TRY_AGAIN}
        self._resume(now)
        self._take_turns(now)
        self._ask_panels(now)
        if now >= self._survey_at:
            self._survey_at = now + SURVEY_EVERY
            self._survey(now)
            self._wake_extra(now)

    def _resume(self, now: datetime) -> None:
        # Strategies that were tried lately are skipped, unless they are running now: the budget
        # that those are about to use must be counted.
        skip = {task.partition("/")[2] for task in self._tried if task not in self._in_flight}
        with self._fleet.ledger.read() as session:
            unfinished = backlog.resumable(session, self._fleet, skip)
        for strategy, slot in unfinished.items():
            self._out_of_turn(f"wakeup/{strategy}", slot, now)

    def _take_turns(self, now: datetime) -> None:
        """Queues the tasks that are due. One that is still running skips its turn."""
        with self._fleet.ledger.read() as session:
            due = timetable.due(session, now)
        held = self._held_for_prices(due, now)
        taken = {task: at for task, at in due.items() if task not in held}
        for task, at in taken.items():
            if task not in self._in_flight:
                self._engine.start(task, iso(at), turn=iso(at))
                self._in_flight.add(task)
        if taken:
            with self._fleet.ledger.write() as session:
                timetable.advance(session, taken, now)

    def _held_for_prices(self, due: dict[str, datetime], now: datetime) -> set[str]:
        """Returns the strategies' long overdue turns that should wait for fresh prices."""
        missed = {t for t, at in due.items() if t.startswith("wakeup/") and now - at > DOWNTIME}
        if not missed or now - self._back_at > LONGEST_WAIT_FOR_PRICES:
            return set()
        self._hand_out_new_markets(now)
        return missed if self._fetching(self._in_flight | due.keys()) else set()

    def _survey(self, now: datetime) -> None:
        """Assigns new markets, starts new strategies, and warns if no market is open."""
        self._hand_out_new_markets(now)
        with self._fleet.ledger.read() as session:
            new = backlog.newcomers(session, self._fleet, now - self._began)
            if not self._fetching(self._in_flight):
                self._had_markets = check_markets(session, warn=self._had_markets)
        for strategy in new:
            if f"wakeup/{strategy}" not in self._tried:
                self._out_of_turn(f"wakeup/{strategy}", "first", now)

    def _ask_panels(self, now: datetime) -> None:
        with self._fleet.ledger.read() as session:
            seated = panels.seated_models(session)
        # An entrant that owes the same answers as when it was last started has made no progress.
        self._seats_tried = dict(self._seats_tried.items() & seated.items())
        for model_id, seats in seated.items():
            task = f"panel/{model_id}"
            got_nowhere = task in self._tried and model_id in self._seats_tried
            if not got_nowhere and task not in self._in_flight:
                self._seats_tried[model_id] = seats
                self._out_of_turn(task, None, now)

    def _wake_extra(self, now: datetime) -> None:
        """Queues extra turns for strategies that have fallen behind with their new markets.

        It stops at `run.concurrency`, so that a scheduled turn never queues behind many extra ones.
        """
        if now < self._extras_at:
            return
        with self._fleet.ledger.read() as session:
            wanted = backlog.extra_wakeups(session, self._fleet)
        awaited = {"job/assign", *(f"wakeup/{name}" for name in self._extra_slots)}
        if not wanted and not awaited & self._in_flight:
            self._extras_at = now + EXTRAS_EVERY
        for strategy, slot in wanted.items():
            task = f"wakeup/{strategy}"
            running = sum(other.startswith("wakeup/") for other in self._in_flight)
            got_nowhere = task in self._tried and self._extra_slots.get(strategy) == slot
            if running < self._fleet.settings.run.concurrency and not got_nowhere:
                self._extra_slots[strategy] = slot
                self._out_of_turn(task, slot, now)

    def _hand_out_new_markets(self, now: datetime) -> None:
        with self._fleet.ledger.read() as session:
            wanted = assignment_is_due(session, self._fleet)
        if wanted:
            self._out_of_turn("job/assign", None, now)

    def _fetching(self, tasks: Collection[str]) -> bool:
        jobs = self.setup.jobs.values()
        return any(job.once == "before" and f"job/{job.name}" in tasks for job in jobs)

    def _out_of_turn(self, task: str, slot: str | None, now: datetime) -> None:
        if task not in self._in_flight:
            self._engine.start(task, slot, turn=f"{iso(now)}+")
            self._tried[task] = now
            self._in_flight.add(task)


def check_markets(session: Session, *, warn: bool = True) -> bool:
    """Returns whether any market is open. If none is and `warn` is set, it logs why."""
    one_open = session.exec(select(Market.id).where(Market.status == "open").limit(1)).first()
    if not one_open and warn:
        log.warning(_why_no_markets(session))
    return bool(one_open)


def _why_no_markets(session: Session) -> str:
    sources = health.reports(session, "source")
    failed = [s for s in sources if health.is_failing(s)]
    cause = ", and every source has failed or is off" if len(failed) == len(sources) else ""
    faults = [f"  {source.name}: {source.error}" for source in failed]
    return "\n".join([f"There are no open markets{cause}. {ADVICE}", *faults])
