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


class Ticker:
    """For one lineup. A new one forgets what was tried, so that a raised cap works at once."""

    def __init__(self, engine: Engine, lineup: Lineup) -> None:
        self.lineup, self._engine, self._fleet = lineup, engine, lineup.fleet
        self._began = self._survey_at = self._fleet.clock.now()
        self._tried: dict[str, datetime] = {}
        self._drought = notices.Drought()
        with self._fleet.ledger.write() as session:
            timetable.sync(session, lineup, self._began)
        engine.resize()

    def tick(self) -> None:
        now, in_flight = self._fleet.clock.now(), set(self._engine.in_flight())
        self._tried = {task: at for task, at in self._tried.items() if now - at < TRY_AGAIN}
        self._resume(in_flight, now)
        self._take_turns(in_flight, now)
        if now >= self._survey_at:
            self._survey_at = now + SURVEY_EVERY
            self._survey(in_flight, now)

    def _resume(self, in_flight: set[str], now: datetime) -> None:
        # Those in flight stay in the reckoning, since they are about to use their share.
        skip = {task.partition("/")[2] for task in self._tried if task not in in_flight}
        with self._fleet.ledger.read() as session:
            unfinished = backlog.resumable(session, self._fleet, skip)
        for strategy, slot in unfinished.items():
            self._out_of_turn(strategy, slot, in_flight, now)

    def _take_turns(self, in_flight: set[str], now: datetime) -> None:
        """A turn that comes while its task is in flight is let go, so no backlog builds."""
        with self._fleet.ledger.read() as session:
            due = {turn.task: iso(turn.due_at) for turn in timetable.due(session, now)}
        free = [task for task in due if task not in in_flight]
        if any(task.startswith("wakeup/") for task in free):
            upkeep.assign(self._fleet)
        for task in free:
            self._engine.start(task, due[task], turn=due[task])
            in_flight.add(task)
        if due:
            with self._fleet.ledger.write() as session:
                timetable.advance(session, list(due), now)

    def _survey(self, in_flight: set[str], now: datetime) -> None:
        upkeep.assign(self._fleet)
        with self._fleet.ledger.read() as session:
            new = backlog.newcomers(session, self._fleet, now - self._began)
            if not self._fetching(in_flight):
                self._drought.check(session)
        for strategy in new:
            if f"wakeup/{strategy}" not in self._tried:
                self._out_of_turn(strategy, "first", in_flight, now)

    def _fetching(self, in_flight: Collection[str]) -> bool:
        jobs = self.lineup.jobs.values()
        return any(job.once == "before" and f"job/{job.name}" in in_flight for job in jobs)

    def _out_of_turn(
        self, strategy: str, slot: str | None, in_flight: set[str], now: datetime
    ) -> None:
        if (task := f"wakeup/{strategy}") not in in_flight:
            self._engine.start(task, slot, turn=f"{iso(now)}+")
            self._tried[task] = now
            in_flight.add(task)
