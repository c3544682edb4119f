"""Updates the published folder, and tracks which of its files `publish` wrote.

The *manifest* lists those files, and no others are replaced or deleted. The *cache* records what
each was made from.
"""

import filecmp
import gzip
import json
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from modelrank.config.errors import ModelRankError

MANIFEST = ".published"
# If the cache file is missing, every page is rendered again.
CACHE = ".published.cache"
DRAFT = ".published.draft"


@dataclass
class PublishedAddress:
    """The result of publishing one address.

    `file` is None if nothing was written. `version` is a digest of the records that it shows.
    `links` holds the addresses that a page links to, and `dead` the indices of those that were not
    published.
    """

    file: str | None
    too_large: bool = False
    version: str | None = None
    size: int = 0
    links: list[str] = field(default_factory=list)
    dead: list[int] = field(default_factory=list)

    @property
    def is_page(self) -> bool:
        return bool(self.file and self.file.endswith(".html"))


class Folder:
    """The folder that the site is published to. Files that the user put in it are never touched."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._listed: set[str] = set()
        with suppress(FileNotFoundError):
            lines = (path / MANIFEST).read_text(encoding="utf-8").splitlines()
            # Publishing may delete any file that is listed here, so names that lead outside the
            # folder are ignored.
            inside = (x for x in lines if not {"", ".."} & set(x.split("/")))
            self._listed = {name for name in inside if not (path / name).is_dir()}

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yields an empty temporary folder for new pages, and locks out other publications.

        Pages that a killed publication left there are removed first.
        """
        path = self._path / DRAFT
        pages = path / "pages"
        try:
            held = FileLock(path / "lock", timeout=0).acquire()
        except Timeout:
            raise ModelRankError(f"Another publish is writing to {self._path}.") from None
        with held:
            shutil.rmtree(pages, ignore_errors=True)
            pages.mkdir()
            try:
                yield pages
            finally:
                shutil.rmtree(path, ignore_errors=True)

    def check_room(self, names: Iterable[str]) -> None:
        """Raises an error if a file of the user's own stands in the way of any of these names."""
        for name in names:
            if name in self._listed:
                continue
            taken = [parent for parent in Path(name).parents if (self._path / parent).is_file()]
            if taken or (self._path / name).exists():
                advice = "Move it, or name another folder."
                path = self._path / (taken[0] if taken else name)
                raise ModelRankError(f"{path} was not written by publish. {advice}")

    def recall(self, site_version: str) -> dict[str, PublishedAddress]:
        """Returns the last publication's entries by address, except those whose files changed size.

        A missing file counts as changed. Nothing is returned if the cache cannot be read, or was
        written for another `site_version`.
        """
        try:
            stored = json.loads(gzip.decompress((self._path / CACHE).read_bytes()))
        except (OSError, EOFError, ValueError, zlib.error):
            return {}
        if stored["version"] != site_version:
            return {}
        entries = {
            address: PublishedAddress(**fields) for address, fields in stored["entries"].items()
        }
        return {a: x for a, x in entries.items() if not x.file or x.size == self._size(x.file)}

    def _size(self, name: str) -> int | None:
        try:
            return (self._path / name).stat().st_size
        except OSError:
            return None

    def update(
        self, draft: Path, entries: Mapping[str, PublishedAddress], site_version: str
    ) -> int:
        """Moves in the draft's files that differ from the published ones, and returns how many.

        It also deletes files that an earlier publication wrote and this one lacks, and saves the
        manifest and the cache.
        """
        names = {entry.file for entry in entries.values() if entry.file}
        self.check_room(sorted(names))
        (self._path / CACHE).unlink(missing_ok=True)
        self._list(self._listed | names)
        drafted = {x.relative_to(draft).as_posix() for x in draft.rglob("*") if x.is_file()}
        for entry in entries.values():
            if entry.file in drafted:
                entry.size = (draft / entry.file).stat().st_size
        written = sum(self._move_in(draft, name) for name in sorted(names & drafted))
        for name in self._listed - names:
            self._remove(name)
        self._list(names)
        stored = {"version": site_version, "entries": {a: vars(x) for a, x in entries.items()}}
        (self._path / CACHE).write_bytes(gzip.compress(json.dumps(stored).encode(), 1, mtime=0))
        return written

    def _list(self, names: Collection[str]) -> None:
        (self._path / MANIFEST).write_text("\n".join(sorted(names)), encoding="utf-8")

    def _move_in(self, draft: Path, name: str) -> bool:
        target = self._path / name
        if target.exists() and filecmp.cmp(draft / name, target, shallow=False):
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(target)
        return True

    def _remove(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)
        # Empty parent folders are removed too. The error stops this at the first that is not empty.
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (self._path / parent).rmdir()
