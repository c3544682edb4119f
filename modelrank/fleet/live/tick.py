"""The tick: ask what is due, and hand it to the engine. Every worker ticks."""

from collections.abc import Collection
from datetime import datetime, timedelta

from modelrank.config.clock import iso
from modelrank.fleet.jobs import upkeep
from modelrank.fleet.live import backlog, notices, timetable
from modelrank.fleet.live.engine import Engine
from modelrank.fleet.live.loading import Lineup

# A wakeup that was tried out of turn and got nowhere is left alone for this long.
TRY_AGAIN = timedelta(minutes=2)
SURVEY_EVERY = timedelta(seconds=3)
# After a gap this long, missed wakeups wait for fresh prices, or they would find nothing to trade.
DOWNTIME = timedelta(minutes=10)
LONGEST_WAIT_FOR_PRICES = timedelta(minutes=5)


class Ticker:
    """For one lineup. A new one forgets what was tried, so that a raised cap works at once.

    It does no work itself, so that nothing slow or broken can hold up the schedule.
    """

    def __init__(self, engine: Engine, lineup: Lineup) -> None:
        self.lineup, self._engine, self._fleet = lineup, engine, lineup.fleet
        self._began = self._ticked = self._back_at = self._survey_at = self._fleet.clock.now()
        self._tried: dict[str, datetime] = {}
        self._in_flight: set[str] = set()
        self._drought = notices.Drought()
        with self._fleet.ledger.write() as session:
            timetable.sync(session, lineup, self._began)
        engine.resize()

    def tick(self) -> None:
        now, self._in_flight = self._fleet.clock.now(), set(self._engine.in_flight())
        if now - self._ticked > DOWNTIME:
            self._back_at = now
        self._ticked = now
        self._tried = {task: at for task, at in self._tried.items() if now - at < TRY_AGAIN}
        self._resume(now)
        self._take_turns(now)
        if now >= self._survey_at:
            self._survey_at = now + SURVEY_EVERY
            self._survey(now)

    def _resume(self, now: datetime) -> None:
        # Those in flight stay in the reckoning, since they are about to use their share.
        skip = {task.partition("/")[2] for task in self._tried if task not in self._in_flight}
        with self._fleet.ledger.read() as session:
            unfinished = backlog.resumable(session, self._fleet, skip)
        for strategy, slot in unfinished.items():
            self._out_of_turn(f"wakeup/{strategy}", slot, now)

    def _take_turns(self, now: datetime) -> None:
        """A turn that comes while its task is in flight is let go, so no backlog builds."""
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
        missed = {t for t, at in due.items() if t.startswith("wakeup/") and now - at > DOWNTIME}
        if not missed or now - self._back_at > LONGEST_WAIT_FOR_PRICES:
            return set()
        self._hand_out_new_markets(now)
        return missed if self._fetching(self._in_flight | due.keys()) else set()

    def _survey(self, now: datetime) -> None:
        self._hand_out_new_markets(now)
        with self._fleet.ledger.read() as session:
            new = backlog.newcomers(session, self._fleet, now - self._began)
            if not self._fetching(self._in_flight):
                self._drought.check(session)
        for strategy in new:
            if f"wakeup/{strategy}" not in self._tried:
                self._out_of_turn(f"wakeup/{strategy}", "first", now)

    def _hand_out_new_markets(self, now: datetime) -> None:
        with self._fleet.ledger.read() as session:
            wanted = upkeep.assignment_is_due(session, self._fleet)
        if wanted:
            self._out_of_turn("job/assign", None, now)

    def _fetching(self, tasks: Collection[str]) -> bool:
        jobs = self.lineup.jobs.values()
        return any(job.once == "before" and f"job/{job.name}" in tasks for job in jobs)

    def _out_of_turn(self, task: str, slot: str | None, now: datetime) -> None:
        if task not in self._in_flight:
            self._engine.start(task, slot, turn=f"{iso(now)}+")
            self._tried[task] = now
            self._in_flight.add(task)
