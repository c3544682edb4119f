"""Writes the public pages as static files, skipping those whose records have not changed."""

import html
import posixpath
import re
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from modelrank.config.files import MB
from modelrank.config.settings import Home
from modelrank.leaderboard.withheld import hide_from_strangers
from modelrank.ledger.database import Ledger
from modelrank.web import routes
from modelrank.web.app import create_app
from modelrank.web.context import Site
from modelrank.web.publishing.fetching import Fetcher, TooLarge
from modelrank.web.publishing.folder import Folder, PublishedAddress
from modelrank.web.publishing.versions import Versions

# Addresses that start with one of these are published even past the limit on pages, so that no
# board, cited snapshot or download is missing.
ALWAYS = ("/?", "/static/", "/models/", "/snapshots", "/downloads/")
# Matches a link within the site. A page's text is escaped, so only real attributes have bare
# quotes.
_LINK = re.compile(r' (href|src|data-src)="(/(?!/)[^"#]*)(#[^"]*)?"')


@dataclass
class Publication:
    """One walk over the public site, which writes new and changed pages into a draft folder.

    The walk follows links breadth first, so `max_pages` cuts the pages that are most links away
    from the main ones, and those are `left_out`. `earlier` holds the last publication's entries, by
    address. `drawn` holds the pages that were rendered anew, and `written` counts changed files.
    """

    fetcher: Fetcher
    versions: Versions
    earlier: Mapping[str, PublishedAddress]
    max_pages: int
    entries: dict[str, PublishedAddress] = field(default_factory=dict)
    drawn: set[str] = field(default_factory=set)
    left_out: set[str] = field(default_factory=set)
    pages: int = 0
    written: int = 0

    @property
    def too_large(self) -> list[str]:
        """The addresses of the downloads that were left out for their size."""
        return [address for address, entry in self.entries.items() if entry.too_large]

    def crawl(self, progress: Callable[[int], None]) -> None:
        starts = routes.published()
        waiting = deque(starts)
        seen = set(starts)
        while waiting:
            address = waiting.popleft()
            if self.pages >= self.max_pages and not (
                address in starts or address.startswith(ALWAYS)
            ):
                self.left_out.add(address)
                continue
            entry = self.entries[address] = self._unchanged(address) or self._fetch(address)
            waiting.extend(link for link in entry.links if link not in seen)
            seen.update(entry.links)
            self.pages += entry.is_page
            progress(self.pages)
        files = {address: entry.file for address, entry in self.entries.items() if entry.file}
        for address, entry in self.entries.items():
            if entry.is_page:
                self._link(address, entry, files)

    def _unchanged(self, address: str) -> PublishedAddress | None:
        """Returns the last publication's entry for an address if it is still valid, or else None.

        A download that was too large is not tried again, since tables only grow.
        """
        entry = self.earlier.get(address)
        if entry is None or entry.too_large:
            return entry
        same = entry.version and entry.version == self.versions.of(address, entry.links)
        return entry if same else None

    def _fetch(self, address: str) -> PublishedAddress:
        try:
            entry = PublishedAddress(self.fetcher.fetch(address))
        except TooLarge:
            return PublishedAddress(None, too_large=True)
        if entry.is_page:
            self.drawn.add(address)
            text = (self.fetcher.draft / str(entry.file)).read_text(encoding="utf-8")
            entry.links = list(dict.fromkeys(html.unescape(x[2]) for x in _LINK.finditer(text)))
        if entry.file:
            entry.version = self.versions.of(address, entry.links)
        return entry

    def _link(self, address: str, entry: PublishedAddress, files: Mapping[str, str]) -> None:
        """Makes a page's links relative, and disables those that lead to no published file.

        An unchanged page is rendered again only if the set of its disabled links has changed.
        """
        dead = [index for index, link in enumerate(entry.links) if link not in files]
        if address not in self.drawn:
            if dead == entry.dead:
                return
            self.fetcher.fetch(address)
            self.drawn.add(address)
        entry.dead = dead

        def relative(found: re.Match[str]) -> str:
            if target := files.get(html.unescape(found[2])):
                path = posixpath.relpath(f"/{target}", posixpath.dirname(f"/{entry.file}"))
                return f' {found[1]}="{path}{found[3] or ""}"'
            return ""

        path = self.fetcher.draft / str(entry.file)
        path.write_text(_LINK.sub(relative, path.read_text(encoding="utf-8")), encoding="utf-8")


def publish(
    home: Home,
    ledger: Ledger,
    path: Path,
    max_pages: int,
    max_download_mb: float,
    progress: Callable[[int], None],
) -> Publication:
    """Writes the public site into the folder `path`, and returns what was done.

    Every page is read in one transaction, so all agree. The published files change only once every
    page is ready. `progress` is called with the number of pages so far.
    """
    folder = Folder(path)
    folder.check_room(["index.html"])
    max_bytes = int(max_download_mb * MB)
    with folder.draft() as draft:
        with ledger.read() as session, start_blocking_portal() as loop:
            hide_from_strangers(session)
            site = Site(home, ledger, frozen=session)
            versions = Versions(session, site.settings(), site.clock.now(), max_bytes)
            fetcher = Fetcher(create_app(site), loop, draft, max_bytes)
            made = Publication(fetcher, versions, folder.recall(versions.of_site), max_pages)
            made.crawl(progress)
        made.written = folder.update(draft, made.entries, versions.of_site)
    return made
