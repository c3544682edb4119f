"""Backs up, restores and moves a ledger.

A backup is one SQLite file, even of a PostgreSQL ledger. An extra table in it holds the files that
the home folder needs to run: the settings, the strategies' files with their earlier versions, the
files that either names, the user's own types of arena event, and Python code. Logs, CSVs of past
markets and hidden files are left out.
"""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlmodel import Session, col, delete

from modelrank.config.clock import iso
from modelrank.config.errors import InputError, ModelRankError
from modelrank.config.settings import Home
from modelrank.ledger import meta, seal
from modelrank.ledger.database import Ledger
from modelrank.ledger.health import live_workers
from modelrank.ledger.tables import Health
from modelrank.ledger.transfer import copy_ledger
from modelrank.market.audit import audit_ledger
from modelrank.strategies.loader import read_folder

# A restored file gets this ending where the home already has a different file of that name.
BESIDE = ".from-backup"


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
            files, outside = _save_files(home, file)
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
                # The workers that ran when the backup was taken do not run on this ledger.
                session.exec(delete(Health).where(col(Health.kind) == "worker"))
    return replace(copied, files=len(files), beside=_write_files(files, home))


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
    """Copies `source` into an empty ledger. If the copy fails its audit, it is kept only with
    `even_if_faulty`.
    """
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
    """Copies the backup to `draft`, and returns the home's files that it holds."""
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
            files = _read_files(copy)
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise ModelRankError(f"{path} is not a ModelRank backup, or is damaged: {verdict}")
    return files


def _save_files(home: Home, backup: sqlite3.Connection) -> tuple[int, list[Path]]:
    """Stores the home's files in the backup. Returns how many were saved, and the paths of those
    that were not, since they lie outside the home.
    """
    root = Path(os.path.abspath(home.path))  # noqa: PTH100 (a link counts where it stands)
    paths = {Path(os.path.abspath(path)) for path in _needed_files(home)}  # noqa: PTH100
    inside = sorted(path for path in paths if path.is_relative_to(root) and path.is_file())
    with backup:
        backup.execute("CREATE TABLE home_files (name TEXT PRIMARY KEY, content BLOB)")
        rows = ((path.relative_to(root).as_posix(), path.read_bytes()) for path in inside)
        backup.executemany("INSERT INTO home_files VALUES (?, ?)", rows)
    return len(inside), sorted(path for path in paths if not path.is_relative_to(root))


def _needed_files(home: Home) -> Iterator[Path]:
    yield home.settings_file
    for folder in (home.strategies, home.path / "versions", home.path / "catalysts"):
        yield from _files_in(folder)
    yield from (path for path in _files_in(home.path) if path.suffix == ".py")
    for mandate in read_folder(home.strategies, home=home.path).mandates.values():
        yield from mandate.files
    with suppress(InputError):  # a fault in the settings must not prevent a backup
        entrants = home.settings().entrants
        yield from (home.path / each.instructions for each in entrants if each.instructions)


def _files_in(folder: Path) -> Iterator[Path]:
    """Yields the files under a folder, except hidden ones, bytecode and virtual environments."""
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _read_files(backup: sqlite3.Connection) -> dict[str, bytes]:
    """Returns the content of each home file in the backup, by name. It is empty if the file is a
    plain ledger rather than a backup.
    """
    if not backup.execute("SELECT 1 FROM sqlite_master WHERE name = 'home_files'").fetchone():
        return {}
    files = dict(backup.execute("SELECT name, content FROM home_files"))
    for name in files:
        if Path(name).anchor or ".." in Path(name).parts:
            raise ModelRankError(f"The backup is damaged: {name} would lie outside the home.")
    return files


def _write_files(files: Mapping[str, bytes], home: Home) -> list[Path]:
    """Writes the files into the home, and overwrites none. Returns the paths of those that got
    another name because a different file had theirs.
    """
    beside = []
    for name, content in files.items():
        path = home.path / name
        while path.exists() and path.read_bytes() != content:
            path = path.with_name(path.name + BESIDE)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if path != home.path / name:
            beside.append(path)
    return beside
