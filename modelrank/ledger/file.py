"""Looks after a ledger's SQLite file: connects to it, also on a read-only disk, notices when it is
deleted or replaced, and then saves what a running fleet still has open.
"""

import os
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import psutil
from sqlalchemy import URL, Engine, NullPool, QueuePool, create_engine

from modelrank.config.errors import ModelRankError

WAIT_SECONDS = 120
Identity = tuple[int, int]
# SQLite's write-ahead log relies on shared memory and on locks, which these file systems do not
# support reliably.
NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "davfs"),
    *("ceph", "glusterfs", "lustre", "gpfs", "beegfs", "sshfs", "s3fs", "gcsfuse", "rclone"),
}
# This byte of SQLite's header is 2 in a ledger that is in use, and 1 in a backup.
_MODE_BYTE = 18
_IN_USE = b"\x02"


def identity(path: Path) -> Identity | None:
    """Returns the device and inode of the file at `path`, or None if there is no such file."""
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return found.st_dev, found.st_ino


def refuse_network_disk(path: Path) -> None:
    """Raises an error if `path` is on a network file system, where SQLite is not safe."""
    place = path.resolve()
    mounts = [x for x in psutil.disk_partitions(all=True) if place.is_relative_to(x.mountpoint)]
    mounts.sort(key=lambda mount: len(mount.mountpoint))
    if mounts and (kind := mounts[-1].fstype.removeprefix("fuse.")) in NETWORK_FILE_SYSTEMS:
        raise ModelRankError(
            f"{path.parent} is on a network file system ({kind}), where SQLite can corrupt a "
            "ledger. Copy the home to a local disk, or use PostgreSQL."
        )


class LedgerFile:
    """A ledger's SQLite file, which remembers which file it opened so as to notice a swap."""

    def __init__(self, path: Path, *, create: bool) -> None:
        if not create and not path.exists():
            raise ModelRankError(f"There is no ledger at {path}. Check --home or MODELRANK_HOME.")
        if path.exists() and not path.stat().st_size:
            time.sleep(0.5)  # another process may be creating it at this moment
            if not path.stat().st_size:
                advice = "Restore a backup, or delete it."
                raise ModelRankError(f"The ledger at {path} is empty. {advice}")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.read_only = path.exists() and not (_writable(path) and _writable(path.parent))
        self.guarded = False
        """True if a `Guard` watches the file, so that work may go on after it is deleted."""
        self._opened = identity(path)

    @property
    def log_files(self) -> tuple[Path, Path]:
        """Returns the paths of SQLite's write-ahead log and of that log's index."""
        return Path(f"{self.path}-wal"), Path(f"{self.path}-shm")

    def engine(self) -> Engine:
        url = URL.create("sqlite", database=str(self.path))
        if self.read_only:
            # Connections are not reused, since one that takes no locks would miss the changes of a
            # writer that starts later.
            return create_engine(url, creator=self.connect, poolclass=NullPool)
        return create_engine(url, creator=self.connect, poolclass=QueuePool, max_overflow=-1)

    def connect(self) -> sqlite3.Connection:
        self.check()
        if self.read_only:
            return self._connect_read_only()
        connection = sqlite3.connect(self.path, WAIT_SECONDS, check_same_thread=False)
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA foreign_keys=ON")
        self._opened = self._opened or identity(self.path)
        return connection

    def _connect_read_only(self) -> sqlite3.Connection:
        """Connects without creating the write-ahead log or its index, as a reader usually would."""
        log, index = self.log_files
        if not log.exists():
            return self._connect_with("immutable=1")
        if index.exists():
            return self._connect_with("mode=ro")
        # Without locks and in exclusive mode, SQLite builds the index in memory.
        connection = self._connect_with("mode=ro&vfs=unix-none")
        connection.execute("PRAGMA locking_mode=EXCLUSIVE")
        return connection

    def _connect_with(self, options: str) -> sqlite3.Connection:
        address = f"{self.path.absolute().as_uri()}?{options}"
        return sqlite3.connect(address, WAIT_SECONDS, check_same_thread=False, uri=True)

    def copy_to(self, path: Path) -> None:
        with closing(self.connect()) as original:
            _copy(original, path)

    def loss(self) -> str | None:
        """Returns a message if the opened file has been deleted, moved or replaced, else None."""
        found = identity(self.path)
        if self._opened in (None, found):
            return None
        fate = "replaced" if found else "deleted or moved"
        return f"The ledger at {self.path} was {fate} while in use."

    def check(self) -> None:
        if loss := self.loss():
            raise ModelRankError(loss)


def _writable(path: Path) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


def _copy(original: sqlite3.Connection, path: Path) -> None:
    """Copies all committed data to a single file, which needs no write-ahead log beside it."""
    with closing(sqlite3.connect(path)) as copy:
        original.backup(copy)
        copy.execute("PRAGMA journal_mode=DELETE")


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
        _copy(self._connection, path)
        # If the file was only renamed, this moves the log's last changes into it.
        self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        return path

    def close(self) -> None:
        self._connection.close()
