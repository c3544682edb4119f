"""Backing up, restoring and moving a ledger.

A backup is one SQLite file, whatever the source. It also holds the home's settings and mandates.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlmodel import Session, col, delete

from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Home
from modelrank.ledger import meta, seal
from modelrank.ledger.database import Ledger
from modelrank.ledger.health import live_workers
from modelrank.ledger.tables import Health
from modelrank.ledger.transfer import copy_ledger
from modelrank.market.audit import audit_ledger
from modelrank.operations import home_files


@dataclass(frozen=True)
class Copied:
    """The result of copying a ledger. `fault` is the first fault that an audit of the copy found.

    `files` counts the home's files that were copied. `outside` lists those that a backup lacks
    because they lie outside the home. `beside` lists those that a restore wrote under another name,
    because a different file already had theirs.
    """

    rows: int
    head: str | None
    fault: str | None
    files: int = 0
    outside: Sequence[Path] = ()
    beside: Sequence[Path] = ()


def back_up(home: Home, ledger: Ledger, path: Path) -> Copied:
    """Saves one consistent view of a ledger, which may be in use, with the home's files. A ledger
    that fails its audit is still saved.
    """
    _refuse_existing(path)
    with _scratch(path.parent) as draft:
        with Ledger(f"sqlite:///{draft}", temporary=True) as copy, copy.write() as target:
            with ledger.read() as source:
                rows = copy_ledger(source, target)
            copied = _audited(target, rows)
        with closing(sqlite3.connect(draft)) as file:
            file.execute("PRAGMA journal_mode=DELETE")  # one file, readable on read-only media
            files, outside = home_files.save(home, file)
        _refuse_existing(path)
        draft.rename(path)
    return replace(copied, files=files, outside=outside)


def restore(path: Path, home: Home, *, even_if_faulty: bool = False) -> Copied:
    # Opening a ledger migrates it, so an older backup is opened as a copy.
    with _scratch(home.path) as draft:
        files = _read_backup(path, draft)
        with (
            Ledger(f"sqlite:///{draft}", temporary=True) as backup,
            backup.read() as source,
            Ledger(home.ledger_url) as ledger,
        ):
            copied = _copy_whole(source, ledger, even_if_faulty)
            with ledger.write() as session:
                # Those that ran when the backup was taken do not run on this ledger.
                session.exec(delete(Health).where(col(Health.kind) == "worker"))
    return replace(copied, files=len(files), beside=home_files.write(files, home))


def move(home: Home, url: str, now: datetime, *, even_if_faulty: bool = False) -> Copied:
    """Copies the home's SQLite ledger to PostgreSQL. The SQLite file stays, paused and marked, so
    that no command mistakes it for the fleet's ledger.
    """
    if not url.startswith("postgres"):
        raise ModelRankError("Give a URL such as postgresql://user:password@host/name.")
    with Ledger(Home(home.path).ledger_url, create=False) as old, old.write() as source:
        if workers := live_workers(source, now):
            raise ModelRankError(
                f"Stop the fleet first, or its later work would be left behind: {workers[0]} "
                "is running, or was a moment ago."
            )
        with Ledger(url) as new:
            copied = _copy_whole(source, new, even_if_faulty)
        meta.put(source, "paused", "true")
    home.moved_file.write_text(f"Moved to PostgreSQL at {iso(now)}.\n", encoding="utf-8")
    return copied


def _copy_whole(source: Session, ledger: Ledger, even_if_faulty: bool) -> Copied:
    with ledger.write() as target:
        copied = _audited(target, copy_ledger(source, target))
        if copied.fault and not even_if_faulty:
            raise ModelRankError(
                f"Nothing was copied, since the audit fails: {copied.fault}\n"
                "Add --even-if-faulty to copy it as it is."
            )
    return copied


def _audited(target: Session, rows: int) -> Copied:
    return Copied(rows, seal.head(target), next(audit_ledger(target), None))


def _refuse_existing(path: Path) -> None:
    if path.exists():
        raise ModelRankError(f"{path} exists, and a backup overwrites nothing. Give a new name.")


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Yields a temporary path in `folder`, so that a finished file can be renamed in one step."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".modelrank-partial-", dir=folder.absolute()) as scratch:
        yield Path(scratch) / "ledger.db"


def _read_backup(path: Path, draft: Path) -> dict[str, bytes]:
    """Copy the backup to `draft`, and return the home's files that it holds."""
    if not path.is_file():
        raise ModelRankError(f"There is no backup at {path}.")
    try:
        with (
            closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as backup,
            closing(sqlite3.connect(draft)) as copy,
        ):
            backup.execute("SELECT version_num FROM alembic_version, bets LIMIT 0")
            backup.backup(copy)
            verdict = copy.execute("PRAGMA integrity_check(1)").fetchone()[0]
            files = home_files.read(copy)
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise ModelRankError(f"{path} is not a ModelRank backup, or is damaged: {verdict}")
    return files
