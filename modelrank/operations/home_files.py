"""The files that a home needs to run, which a backup holds in a table beside the ledger's.

These are the settings, the mandates with their earlier versions, the files that either names, the
arena's own types of event, and Python code. Logs, tapes and hidden files are left out.
"""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from modelrank.config.errors import InputError, ModelRankError
from modelrank.config.settings import Home
from modelrank.strategies.loader import read_folder

# A restored file gets this ending where the home already has another of its name.
BESIDE = ".from-backup"


def save(home: Home, backup: sqlite3.Connection) -> tuple[int, list[Path]]:
    """Stores the home's files in the backup. Returns how many were saved, and the paths of those
    that were not, since they lie outside the home.
    """
    root = Path(os.path.abspath(home.path))  # noqa: PTH100 (a link counts where it stands)
    paths = {Path(os.path.abspath(path)) for path in _needed(home)}  # noqa: PTH100
    inside = sorted(path for path in paths if path.is_relative_to(root) and path.is_file())
    with backup:
        backup.execute("CREATE TABLE home_files (name TEXT PRIMARY KEY, content BLOB)")
        rows = ((path.relative_to(root).as_posix(), path.read_bytes()) for path in inside)
        backup.executemany("INSERT INTO home_files VALUES (?, ?)", rows)
    return len(inside), sorted(path for path in paths if not path.is_relative_to(root))


def _needed(home: Home) -> Iterator[Path]:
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


def read(backup: sqlite3.Connection) -> dict[str, bytes]:
    """Returns the content of each of the backup's home files, by name. A bare ledger has none."""
    if not backup.execute("SELECT 1 FROM sqlite_master WHERE name = 'home_files'").fetchone():
        return {}
    files = dict(backup.execute("SELECT name, content FROM home_files"))
    for name in files:
        if Path(name).anchor or ".." in Path(name).parts:
            raise ModelRankError(f"The backup is damaged: {name} would lie outside the home.")
    return files


def write(files: Mapping[str, bytes], home: Home) -> list[Path]:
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
