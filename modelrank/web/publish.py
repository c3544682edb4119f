"""The public pages as static files, found by following their links."""

import hashlib
import html
import posixpath
import re
import tempfile
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from anyio.from_thread import BlockingPortal, start_blocking_portal
from starlette.types import ASGIApp, Message

from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Home
from modelrank.ledger.database import Ledger
from modelrank.web import routes
from modelrank.web.app import create_app
from modelrank.web.context import Site

MANIFEST = ".published"
# The limit on pages never costs a reader a board, a citation or the data.
ALWAYS = ("/?", "/static/", "/models/", "/snapshots", "/downloads/")
_SUFFIXES = {"text/html": "/index.html", "application/json": ".json", "text/csv": ".csv"}
# Text in a page is escaped, so only a real attribute has these bare quotes.
_LINK = re.compile(r' (href|src|data-src)="(/(?!/)[^"#]*)(#[^"]*)?"')
_PLAIN = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}|\d{4}-\d\d-\d\dT\d{6}Z")


@dataclass
class Published:
    pages: int = 0
    left_out: set[str] = field(default_factory=set)


def publish(
    home: Home, ledger: Ledger, folder: Path, max_pages: int, progress: Callable[[int], None]
) -> Published:
    """All from one view of the ledger. `folder` changes only once every page is written."""
    folder.mkdir(parents=True, exist_ok=True)
    with ledger.read() as session, tempfile.TemporaryDirectory(prefix=".", dir=folder) as spare:
        draft = Path(spare, "new")
        draft.mkdir()
        _check_room(folder, ["index.html"])
        with start_blocking_portal() as loop:
            crawl = _Crawl(create_app(Site(home, ledger, frozen=session)), loop, draft, max_pages)
            crawl.run(progress)
        _replace(folder, draft, Path(spare))
    return crawl.result


def _ours(folder: Path) -> set[str]:
    listing = folder / MANIFEST
    return set(listing.read_text(encoding="utf-8").splitlines()) if listing.exists() else set()


def _check_room(folder: Path, names: list[str]) -> None:
    for name in set(names) - _ours(folder):
        if (folder / name).exists():
            advice = "Move it, or name another folder."
            raise ModelRankError(f"{folder / name} was not written by publish. {advice}")


def _replace(folder: Path, draft: Path, bin_: Path) -> None:
    """Files of the user's own, such as .git or CNAME, stay."""
    names, before = sorted(entry.name for entry in draft.iterdir()), _ours(folder)
    _check_room(folder, names)
    (folder / MANIFEST).write_text("\n".join(sorted(before.union(names))), encoding="utf-8")
    for name in before.intersection(entry.name for entry in folder.iterdir()).union(names):
        if (folder / name).exists():
            (folder / name).rename(bin_ / f"old-{name}")
        if name in names:
            (draft / name).rename(folder / name)
    (folder / MANIFEST).write_text("\n".join(names), encoding="utf-8")


def file_of(address: str, media_type: str) -> str:
    """The same in every publication, and valid on any file system."""
    parts, suffix = urlsplit(address), _SUFFIXES.get(media_type, "")
    if parts.path.startswith("/static/"):
        return parts.path[1:]
    path = parts.path if media_type == "text/html" else parts.path.removesuffix(suffix)
    segments = [*path.split("/"), parts.query and f"?{parts.query}"]
    return ("/".join(_safe(segment) for segment in segments if segment) + suffix).lstrip("/")


def _safe(segment: str) -> str:
    if _PLAIN.fullmatch(segment):
        return segment
    words = re.sub(r"[^a-z0-9]+", "-", unquote(segment).lower())[:60].strip("-") or "id"
    return f"{words}.{hashlib.sha256(segment.encode()).hexdigest()[:12]}"


class _Crawl:
    """Breadth first, so that what the limit cuts is what lies furthest from the board."""

    def __init__(self, app: ASGIApp, loop: BlockingPortal, folder: Path, max_pages: int) -> None:
        self.app, self.loop, self.folder, self.max_pages = app, loop, folder, max_pages
        self.files: dict[str, str | None] = {}
        self.unlinked: deque[str] = deque()
        self.result = Published()

    def run(self, progress: Callable[[int], None]) -> None:
        for address in routes.published():
            self._fetch(address)
        while self.unlinked:
            self._relink(self.unlinked.popleft())
            progress(self.result.pages)

    def _relink(self, name: str) -> None:
        text = (self.folder / name).read_text(encoding="utf-8")
        for found in _LINK.finditer(text):
            address = html.unescape(found[2])
            if address in self.files:
                continue
            if self.result.pages < self.max_pages or address.startswith(ALWAYS):
                self._fetch(address)
            else:
                self.result.left_out.add(address)

        def relative(found: re.Match[str]) -> str:
            if target := self.files.get(html.unescape(found[2])):
                path = posixpath.relpath(f"/{target}", posixpath.dirname(f"/{name}"))
                return f' {found[1]}="{path}{found[3] or ""}"'
            return ""

        (self.folder / name).write_text(_LINK.sub(relative, text), encoding="utf-8")

    def _fetch(self, address: str) -> None:
        arriving = self.folder / ".arriving"
        status, media_type = self.loop.call(_get, self.app, address, arriving)
        if status >= 500:
            raise ModelRankError(f"The page {address} failed, so nothing was published.")
        name = self.files[address] = file_of(address, media_type) if status == 200 else None
        if name is None or (self.folder / name).exists():
            arriving.unlink()
            return
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        arriving.rename(self.folder / name)
        if media_type == "text/html":
            self.unlinked.append(name)
            self.result.pages += 1


async def _get(app: ASGIApp, address: str, into: Path) -> tuple[int, str]:
    """The status and the media type. httpx would hold a whole download in memory."""
    parts = urlsplit(address)
    start: Message = {}
    scope = {
        "type": "http",
        "asgi": {"spec_version": "2.4"},
        "method": "GET",
        "headers": [],
        "path": unquote(parts.path),
        "query_string": parts.query.encode(),
    }

    async def receive() -> Message:
        return {"type": "http.request"}

    with into.open("wb") as file:

        async def send(message: Message) -> None:
            if message["type"] == "http.response.start":
                start.update(message)
            file.write(message.get("body", b""))

        try:
            await app(scope, receive, send)
        except OSError:
            raise
        except Exception:
            # The application has logged it. A download can fail after its 200 has gone out.
            return 500, ""
    return start["status"], dict(start["headers"]).get(b"content-type", b"").decode().split(";")[0]
