"""Names a worker, sends its heartbeat, and notices when another worker's has stopped."""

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
from sqlmodel import col, delete

from modelrank.config.clock import Clock
from modelrank.config.logs import log
from modelrank.config.settings import Home
from modelrank.fleet.live.engine import Engine
from modelrank.fleet.startup import place_of
from modelrank.ledger import health
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Health

# A warning that another worker uses different settings or strategy files waits for this many
# heartbeats. By then a dead worker, whose files no longer matter, has been removed.
BEATS_AT_ODDS = 15


@dataclass(frozen=True)
class WorkerLock:
    """A worker's name, which it holds by locking a file.

    `number` counts, from 1, the workers on this machine that use the same folder of settings.
    """

    name: str
    number: int
    folder: Path

    @contextmanager
    def vacated(self, workers: Collection[str]) -> Iterator[set[str]]:
        """Yields those of `workers` that ran from this folder and machine, and have since died.

        Their lock files are held during the block, so that none of them can restart meanwhile.
        """
        place, found = self.name.rpartition("-")[0], set()
        with ExitStack() as stack:
            for name in workers:
                if name != self.name and name.rpartition("-")[0] == place:
                    with suppress(Timeout):
                        stack.enter_context(FileLock(self.folder / f"{name}.lock", timeout=0))
                        found.add(name)
            yield found


@contextmanager
def lock_worker_name(home: Home) -> Iterator[WorkerLock]:
    """Locks and yields the first worker name that is free in this settings folder on this machine.

    So a restarted worker gets its old name, and with it its unfinished work, at once.
    """
    folder = home.path / "workers"
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        lock = WorkerLock(f"{place_of(home)}-{number}", number, folder)
        try:
            held = FileLock(folder / f"{lock.name}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield lock
        return


class Presence:
    def __init__(self, ledger: Ledger, lock: WorkerLock, clock: Clock) -> None:
        self._ledger, self._lock, self._name, self._clock = ledger, lock, lock.name, clock
        # Each worker's last heartbeat, and when we first saw it by this machine's monotonic clock.
        self._seen: dict[str, tuple[datetime | None, float]] = {}
        self._looked = time.monotonic()
        self._at_odds: Counter[str] = Counter()
        self._began = clock.now().isoformat()

    def beat(self, files: str, timeout: float) -> None:
        with self._ledger.write() as session:
            detail = {"pid": os.getpid(), "files": files, "timeout": timeout, "began": self._began}
            health.report(session, "worker", self._name, self._clock.now(), detail=detail)

    def compare_files(self, files: str) -> None:
        """Warns if another worker keeps running on different settings or strategy files.

        `files` is the digest of ours. Workers that differ overwrite each other's entrants and
        strategies. The warning waits for several heartbeats, so that an edit has time to reach
        every worker.
        """
        with self._ledger.read() as session:
            rows = health.reports(session, "worker")
            others = [row.name for row in rows if row.detail.get("files") != files]
        self._at_odds = Counter({name: self._at_odds[name] + 1 for name in others})
        for name, beats in self._at_odds.items():
            if beats == BEATS_AT_ODDS:
                log.warning(
                    f"{name} runs on other settings or mandates. Give all workers the same."
                )

    def take_over(self, engine: Engine, timeout: float) -> None:
        """Hands back to the queues whatever dead or departed workers had begun."""
        # Busy workers are read first. A worker sends a heartbeat before it takes work, so a busy
        # one that has no heartbeat row below must have left.
        busy = engine.busy_workers()
        with self._ledger.read() as session:
            rows = health.reports(session, "worker")
            beats = {row.name: row.ok_at for row in rows}
            # A worker with a longer timeout beats less often, and is no less alive for that.
            longest = max([timeout, *(row.detail.get("timeout", 0) for row in rows)])
        silent = self._silent(beats, longest)
        with self._lock.vacated(busy) as dead:
            if gone := (busy - beats.keys() | silent | dead) - {self._name}:
                log.warning(f"Taking over from {', '.join(sorted(gone))}, which stopped.")
                engine.recover(gone)
                self._strike(gone)

    def leave(self) -> None:
        self._strike([self._name])

    def _silent(self, beats: dict[str, datetime | None], timeout: float) -> set[str]:
        """Returns the workers whose heartbeat has not changed for `timeout` seconds.

        The time is measured here, so machines' clocks are never compared. The count starts again
        after a gap in our own checks, since we could not have seen a heartbeat then.
        """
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
