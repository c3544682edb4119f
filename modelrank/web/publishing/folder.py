"""The published folder: which files in it are ours, and what each was made from."""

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
# Without it, every page is drawn again.
CACHE = ".published.cache"
DRAFT = ".published.draft"


@dataclass
class Entry:
    """What became of an address. `dead` holds the places in `links` of those that were left out."""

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
    """Files of the user's own stay, wherever they are in it."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._listed: set[str] = set()
        with suppress(FileNotFoundError):
            lines = (path / MANIFEST).read_text(encoding="utf-8").splitlines()
            # Whatever it lists may be deleted, so nothing outside the folder counts.
            inside = (x for x in lines if not {"", ".."} & set(x.split("/")))
            self._listed = {name for name in inside if not (path / name).is_dir()}

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder to draw pages in. One that a killed publication left is removed."""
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
        for name in names:
            if name in self._listed:
                continue
            taken = [parent for parent in Path(name).parents if (self._path / parent).is_file()]
            if taken or (self._path / name).exists():
                advice = "Move it, or name another folder."
                path = self._path / (taken[0] if taken else name)
                raise ModelRankError(f"{path} was not written by publish. {advice}")

    def recall(self, site_version: str) -> dict[str, Entry]:
        """The last publication's entries by address, as far as their files are still in place."""
        try:
            stored = json.loads(gzip.decompress((self._path / CACHE).read_bytes()))
        except (OSError, EOFError, ValueError, zlib.error):
            return {}
        if stored["version"] != site_version:
            return {}
        entries = {address: Entry(**fields) for address, fields in stored["entries"].items()}
        return {a: x for a, x in entries.items() if not x.file or x.size == self._size(x.file)}

    def _size(self, name: str) -> int | None:
        try:
            return (self._path / name).stat().st_size
        except OSError:
            return None

    def update(self, draft: Path, entries: Mapping[str, Entry], site_version: str) -> int:
        """Move in the draft's files that differ, and return how many. Removes our outdated ones."""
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
        with suppress(OSError):  # at the first folder that is not empty
            for parent in Path(name).parents[:-1]:
                (self._path / parent).rmdir()
