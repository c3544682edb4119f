"""A worker's name, its heartbeat, and noticing that another's has stopped."""

import itertools
import os
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout
from sqlmodel import col, delete, select

from modelrank.config.clock import Clock
from modelrank.config.logs import log
from modelrank.config.settings import Home
from modelrank.fleet.homes import place_of
from modelrank.fleet.live.engine import Engine
from modelrank.ledger import health
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Health

# More than it takes to strike off a dead worker, whose files no longer matter.
BEATS_AT_ODDS = 15


@dataclass(frozen=True)
class Seat:
    """`number` counts the workers of one home on one machine, from 1."""

    name: str
    number: int
    folder: Path

    @contextmanager
    def vacated(self, workers: Collection[str]) -> Iterator[set[str]]:
        """Those of this home and machine whose process is gone. None can restart meanwhile."""
        place, found = self.name.rpartition("-")[0], set()
        with ExitStack() as stack:
            for name in workers:
                if name != self.name and name.rpartition("-")[0] == place:
                    with suppress(Timeout):
                        stack.enter_context(FileLock(self.folder / f"{name}.lock", timeout=0))
                        found.add(name)
            yield found


@contextmanager
def take_seat(home: Home) -> Iterator[Seat]:
    """The first name not in use here. A restart gets its old one, and so its old work, at once."""
    folder = home.path / "workers"
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        seat = Seat(f"{place_of(home)}-{number}", number, folder)
        try:
            held = FileLock(folder / f"{seat.name}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield seat
        return


class Presence:
    def __init__(self, ledger: Ledger, seat: Seat, clock: Clock) -> None:
        self._ledger, self._seat, self._name, self._clock = ledger, seat, seat.name, clock
        # Each worker's last beat, and when it was first seen by this machine's own stopwatch.
        self._seen: dict[str, tuple[datetime | None, float]] = {}
        self._looked = time.monotonic()
        self._at_odds: Counter[str] = Counter()
        self._began = clock.now().isoformat()

    def beat(self, files: str, timeout: float) -> None:
        with self._ledger.write() as session:
            detail = {"pid": os.getpid(), "files": files, "timeout": timeout, "began": self._began}
            health.report(session, "worker", self._name, self._clock.now(), detail=detail)

    def compare_files(self, files: str) -> None:
        """Workers on different files undo each other's roster. A reload gets time to spread."""
        with self._ledger.read() as session:
            rows = session.exec(select(Health.name, Health.detail).where(Health.kind == "worker"))
            others = [name for name, detail in rows if detail.get("files") != files]
        self._at_odds = Counter({name: self._at_odds[name] + 1 for name in others})
        for name, beats in self._at_odds.items():
            if beats == BEATS_AT_ODDS:
                log.warning(
                    f"{name} runs on other settings or mandates. Give all workers the same."
                )

    def take_over(self, engine: Engine, timeout: float) -> None:
        """Hand back to the queues whatever dead or departed workers had begun."""
        # Read first: a worker beats before it takes work, so any named here has had its row.
        busy = engine.busy_workers()
        with self._ledger.read() as session:
            rows = session.exec(select(Health).where(Health.kind == "worker")).all()
            beats = {row.name: row.ok_at for row in rows}
            # A worker with a longer timeout beats less often, and is no less alive for that.
            longest = max([timeout, *(row.detail.get("timeout", 0) for row in rows)])
        silent = self._silent(beats, longest)
        with self._seat.vacated(busy) as dead:
            if gone := (busy - beats.keys() | silent | dead) - {self._name}:
                log.warning(f"Taking over from {', '.join(sorted(gone))}, which stopped.")
                engine.recover(gone)
                self._strike(gone)

    def leave(self) -> None:
        self._strike([self._name])

    def _silent(self, beats: dict[str, datetime | None], timeout: float) -> set[str]:
        """Machines' clocks are never compared, and time that we could not watch does not count."""
        now = time.monotonic()
        seen = self._seen if now - self._looked < timeout / 2 else {}
        self._looked = now
        self._seen = {
            name: seen[name] if name in seen and seen[name][0] == beat else (beat, now)
            for name, beat in beats.items()
        }
        return {name for name, (_, since) in self._seen.items() if now - since > timeout}

    def _strike(self, names: Collection[str]) -> None:
        with self._ledger.write() as session:
            rows = delete(Health).where(col(Health.kind) == "worker", col(Health.name).in_(names))
            session.exec(rows)
