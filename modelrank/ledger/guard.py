"""Saving a running fleet's ledger when its file is deleted or replaced."""

import os
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

from modelrank.ledger.file import LedgerFile, identity

# This byte of SQLite's header is 2 in a ledger that is in use, and 1 in a backup.
_MODE_BYTE = 18
_IN_USE = b"\x02"


class Guard:
    """Holds the file open, which keeps its content after its name is gone."""

    def __init__(self, file: LedgerFile) -> None:
        self._file = file
        self._connection = file.connect()
        self._connection.execute("SELECT 1 FROM alembic_version").fetchall()  # opens the log
        self._logs = {path: identity(path) for path in file.log_files}
        # Never closed: closing any descriptor of a file drops all the process's locks on it.
        self._descriptor = os.open(file.path, os.O_RDONLY)
        file.guarded = True

    def is_overwritten(self) -> bool:
        """Whether a backup was copied into the very file, so that nothing is left to save."""
        os.lseek(self._descriptor, _MODE_BYTE, os.SEEK_SET)
        return os.read(self._descriptor, 1) != _IN_USE

    def remove_log(self) -> None:
        """SQLite would apply it to the next file of this name. Open connections still have it."""
        for path, ours in self._logs.items():
            if identity(path) == ours:
                path.unlink(missing_ok=True)

    def save(self, now: datetime) -> Path:
        """As a file that `restore` reads."""
        path = self._file.path.with_name(f"rescued-{now:%Y%m%dT%H%M%SZ}-{os.getpid()}.db")
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)
            copy.execute("PRAGMA journal_mode=DELETE")
        # A file that was only renamed gets what its log held.
        self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        return path

    def close(self) -> None:
        self._connection.close()
