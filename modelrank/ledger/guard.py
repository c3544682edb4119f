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
    """Holds a ledger's file open, so that its content can be saved after it is deleted."""

    def __init__(self, file: LedgerFile) -> None:
        self._file = file
        self._connection = file.connect()
        self._connection.execute("SELECT 1 FROM alembic_version").fetchall()  # opens the log
        self._logs = {path: identity(path) for path in file.log_files}
        # This descriptor is never closed, since closing any descriptor of a file drops all of the
        # process's locks on that file.
        self._descriptor = os.open(file.path, os.O_RDONLY)
        file.guarded = True

    def is_overwritten(self) -> bool:
        """Returns whether a backup was copied over the open file, which leaves nothing to save."""
        os.lseek(self._descriptor, _MODE_BYTE, os.SEEK_SET)
        return os.read(self._descriptor, 1) != _IN_USE

    def remove_log(self) -> None:
        """Deletes our write-ahead log, which SQLite would apply to the next file of this name.

        Connections that are already open can still use the log.
        """
        for path, ours in self._logs.items():
            if identity(path) == ours:
                path.unlink(missing_ok=True)

    def save(self, now: datetime) -> Path:
        """Copies the open ledger to a `rescued-*.db` file for `restore`, and returns its path."""
        path = self._file.path.with_name(f"rescued-{now:%Y%m%dT%H%M%SZ}-{os.getpid()}.db")
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)
            copy.execute("PRAGMA journal_mode=DELETE")
        # If the file was only renamed, this moves the log's last changes into it.
        self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        return path

    def close(self) -> None:
        self._connection.close()
