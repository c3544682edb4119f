"""A second process that alerts in the fleet's place, since a dead or frozen one cannot."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Thread

from sqlalchemy.exc import SQLAlchemyError

from modelrank.config.clock import Clock, SystemClock
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.secrets import redact
from modelrank.config.settings import Home
from modelrank.ledger.database import Ledger
from modelrank.ledger.health import HEARTBEAT_GRACE
from modelrank.ledger.tables import Health
from modelrank.operations import alerts

LOOK_SECONDS = 10
# The alerts job has missed a turn if its last success is this old.
OVERDUE = timedelta(seconds=50)
UNREADABLE = "Work has stopped, since the ledger cannot be read: {} `modelrank doctor` checks it."


class Watchdog:
    """Sends the alerts that the fleet's own job has failed to send, and reports a ledger that
    cannot be opened.
    """

    def __init__(self, home: Home, clock: Clock | None = None) -> None:
        self._home = home
        self._clock = clock or SystemClock()
        self._settings = home.settings()
        self._outage: dict[str, str] = {}
        self._posted: set[str] | None = None

    def look(self, *, at_once: bool = False) -> None:
        """Sends any alerts that are due. Unless `at_once` is set, it leaves them to the fleet's own
        alerts job for as long as that job keeps running.
        """
        with suppress(ModelRankError):  # the last good settings stay in force
            self._settings = self._home.settings()
        if not self._settings.operations.webhook_url_env:
            return
        try:
            self._look(at_once)
        except (ModelRankError, SQLAlchemyError) as error:
            log.warning(f"An alert could not be sent or recorded: {error}")

    def _look(self, at_once: bool) -> None:
        now = self._clock.now()
        try:
            # Opened for each look, since the file may have been replaced.
            ledger = Ledger(self._home.ledger_url, create=False)
        except ModelRankError as error:
            if not self._outage:
                outage = {"ledger": UNREADABLE.format(redact(str(error)))}
                alerts.post(self._settings, now, outage, {})
                self._outage = outage
            return
        with ledger:
            if self._outage:
                alerts.post(self._settings, now, {}, self._outage)
                self._outage = {}
            with ledger.read() as session:
                job = session.get(Health, ("job", "alerts"))
            if not at_once and job and job.ok_at and now - job.ok_at < OVERDUE:
                self._posted = None
                return
            changes = alerts.read_changes(ledger, self._settings, now)
            # A frozen worker may hold the ledger's lock, so that the post cannot be recorded there.
            # `_posted` then keeps it from being sent again.
            if changes and changes.found.keys() != self._posted:
                alerts.post(self._settings, now, changes.firing, changes.resolved)
                self._posted = set(changes.found)
                alerts.note_told(ledger, changes)


@contextmanager
def watched(home: Home) -> Iterator[None]:
    """Runs the watchdog process during the block, which should enclose a worker's whole life. When
    the block ends, the webhook is told that the worker has stopped.
    """
    if not home.settings().operations.webhook_url_env:
        yield
        return
    watchdog = Watchdog(home)
    where = {"MODELRANK_HOME": str(home.path), "MODELRANK_DATABASE_URL": home.database_url or ""}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | where,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that Ctrl-Z, or a closed terminal, does not stop it too
    ) as process:
        try:
            yield
        finally:
            process.kill()
            watchdog.look(at_once=True)


def _main() -> None:
    """Watches until standard input closes, which means that the worker's process has ended. It then
    goes on until the worker's heartbeat is old enough to raise an alert.
    """
    watchdog = Watchdog(Home.find())
    worker = Thread(target=sys.stdin.read, daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(LOOK_SECONDS)
        watchdog.look()
    for _ in range(HEARTBEAT_GRACE.seconds // LOOK_SECONDS + 2):
        time.sleep(LOOK_SECONDS)
        watchdog.look()


if __name__ == "__main__":
    _main()
