"""Stopping a worker whose ledger file is deleted or replaced, without losing what it paid for."""

import os
from threading import Event

from modelrank.config.clock import Clock
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.ledger.file import Guard, LedgerFile

LOOK_SECONDS = 0.2


class LedgerWatcher:
    """Watches the ledger's file, and stops the worker if it is deleted, replaced or overwritten."""

    def __init__(self, file: LedgerFile, clock: Clock, stop: Event) -> None:
        self._file, self._clock, self._stop = file, clock, stop
        self._guard = Guard(file)
        self._loss: str | None = None

    def look(self) -> None:
        if self._guard.is_overwritten():
            self._guard.remove_log()
            log.error(
                f"The ledger at {self._file.path} was overwritten while in use, so the fleet "
                "stops. Check it with `modelrank audit`."
            )
            os._exit(1)  # Closing a connection would write the old ledger's log into the new file.
        if self._loss is None and (loss := self._file.loss()):
            self._loss = loss
            self._guard.remove_log()
            log.error(f"{loss} The fleet stops.")
            self._stop.set()

    def close(self) -> None:
        """Saves a copy of the ledger and raises an error, if its file was lost.

        Call this after all running work has ended, so that its replies are saved too.
        """
        try:
            self.look()
            if self._loss:
                saved = self._guard.save(self._clock.now())
                raise ModelRankError(
                    f"{self._loss} Its record is saved as {saved}, which `modelrank restore` reads."
                )
        finally:
            self._guard.close()
