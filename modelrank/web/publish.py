"""Writes the public pages as static files, skipping those whose records have not changed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from modelrank.config.files import MB
from modelrank.config.settings import Home
from modelrank.leaderboard.withheld import hide_from_strangers
from modelrank.ledger.database import Ledger
from modelrank.web.app import create_app
from modelrank.web.context import Site
from modelrank.web.publishing.crawl import Crawl
from modelrank.web.publishing.fetching import Fetcher
from modelrank.web.publishing.folder import Folder
from modelrank.web.publishing.versions import Versions


@dataclass(frozen=True)
class Published:
    """The outcome of publishing the site.

    `pages` counts all pages, `drawn` those that were rendered anew, and `written` the files that
    changed. `left_out` holds the addresses past the limit on pages, and `too_large` the downloads
    over the limit on size.
    """

    pages: int
    drawn: int
    written: int
    left_out: set[str]
    too_large: list[str]


def publish(
    home: Home,
    ledger: Ledger,
    path: Path,
    max_pages: int,
    max_download_mb: float,
    progress: Callable[[int], None],
) -> Published:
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
            crawl = Crawl(fetcher, versions, folder.recall(versions.of_site), max_pages)
            crawl.run(progress)
        written = folder.update(draft, crawl.entries, versions.of_site)
    too_large = [address for address, entry in crawl.entries.items() if entry.too_large]
    return Published(crawl.pages, len(crawl.drawn), written, crawl.left_out, too_large)
