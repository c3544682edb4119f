"""Finds the public pages by following their links, and renders those that have changed."""

import html
import posixpath
import re
from collections import deque
from collections.abc import Callable, Mapping

from modelrank.web import routes
from modelrank.web.publishing.fetching import Fetcher, TooLarge
from modelrank.web.publishing.folder import PublishedAddress
from modelrank.web.publishing.versions import Versions

# Addresses that start with one of these are published even past the limit on pages, so that no
# board, cited snapshot or download is missing.
ALWAYS = ("/?", "/static/", "/models/", "/snapshots", "/downloads/")
# Text in a page is escaped, so only a real attribute has these bare quotes.
_LINK = re.compile(r' (href|src|data-src)="(/(?!/)[^"#]*)(#[^"]*)?"')


class Crawl:
    """One walk over the public site, which writes new and changed pages into a draft folder.

    The walk is breadth first, so `max_pages` cuts the pages that are most links away from the main
    ones. `earlier` holds the last publication's entries, by address.
    """

    def __init__(
        self,
        fetcher: Fetcher,
        versions: Versions,
        earlier: Mapping[str, PublishedAddress],
        max_pages: int,
    ) -> None:
        self._fetcher = fetcher
        self._versions = versions
        self._earlier = earlier
        self._max_pages = max_pages
        self.entries: dict[str, PublishedAddress] = {}
        self.drawn: set[str] = set()
        self.left_out: set[str] = set()
        self.pages = 0

    def run(self, progress: Callable[[int], None]) -> None:
        starts = routes.published()
        waiting = deque(starts)
        seen = set(starts)
        while waiting:
            address = waiting.popleft()
            if self.pages >= self._max_pages and not (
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
        entry = self._earlier.get(address)
        if entry is None or entry.too_large:
            return entry
        same = entry.version and entry.version == self._versions.of(address, entry.links)
        return entry if same else None

    def _fetch(self, address: str) -> PublishedAddress:
        try:
            entry = PublishedAddress(self._fetcher.fetch(address))
        except TooLarge:
            return PublishedAddress(None, too_large=True)
        if entry.is_page:
            self.drawn.add(address)
            text = (self._fetcher.draft / str(entry.file)).read_text(encoding="utf-8")
            entry.links = list(dict.fromkeys(html.unescape(x[2]) for x in _LINK.finditer(text)))
        if entry.file:
            entry.version = self._versions.of(address, entry.links)
        return entry

    def _link(self, address: str, entry: PublishedAddress, files: Mapping[str, str]) -> None:
        """Makes a page's links relative, and disables those that lead to no published file.

        An unchanged page is rendered again only if the set of its disabled links has changed.
        """
        dead = [index for index, link in enumerate(entry.links) if link not in files]
        if address not in self.drawn:
            if dead == entry.dead:
                return
            self._fetcher.fetch(address)
            self.drawn.add(address)
        entry.dead = dead

        def relative(found: re.Match[str]) -> str:
            if target := files.get(html.unescape(found[2])):
                path = posixpath.relpath(f"/{target}", posixpath.dirname(f"/{entry.file}"))
                return f' {found[1]}="{path}{found[3] or ""}"'
            return ""

        path = self._fetcher.draft / str(entry.file)
        path.write_text(_LINK.sub(relative, path.read_text(encoding="utf-8")), encoding="utf-8")
