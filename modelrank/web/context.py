"""What a route is given: `def page(context: PageContext)`."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any

from anyio import Semaphore
from fastapi import Depends, Request
from sqlalchemy import event
from sqlmodel import Session

from modelrank.config.clock import Clock, SystemClock
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.settings import Home, Settings
from modelrank.leaderboard import snapshots, withheld
from modelrank.ledger import meta, pool
from modelrank.ledger.database import Ledger
from modelrank.web.readings import BoardChoice, Reading, Readings

# Their sum stays under the size of the database's connection pool, so no request waits for one.
PAGES_AT_ONCE = 8
DOWNLOADS_AT_ONCE = 3
_SET_BY_PROXIES = ("Forwarded", "X-Forwarded-For", "X-Real-IP")


@dataclass
class Site:
    """What lasts from one request to the next.

    `frozen` is the one view that `publish` reads. An `exposed` site listens beyond this machine.
    """

    home: Home
    ledger: Ledger
    clock: Clock = field(default_factory=SystemClock)
    frozen: Session | None = None
    exposed: bool = False
    cache: dict[str, Any] = field(default_factory=dict)
    readings: Readings = field(default_factory=Readings)

    def __post_init__(self) -> None:
        self._edited = self._last_edit()
        self._settings = self.home.settings()
        self.pages = Semaphore(PAGES_AT_ONCE)
        self.downloads = Semaphore(DOWNLOADS_AT_ONCE)

    def _last_edit(self) -> tuple[int, int] | None:
        try:
            found = self.home.settings_file.stat()
        except FileNotFoundError:
            return None
        return found.st_mtime_ns, found.st_size

    def settings(self) -> Settings:
        """As last saved. While the file has a fault, the settings from before it hold."""
        if (edited := self._last_edit()) != self._edited:
            try:
                self._settings = self.home.settings()
            except ModelRankError as error:
                log.warning(f"The site keeps its earlier settings. {error}")
            self._edited = edited
        return self._settings

    def is_public(self, request: Request) -> bool:
        """Whether this request may come from a stranger."""
        if self.frozen:
            return True
        if (chosen := self.settings().site.public) is not None:
            return chosen
        return self.exposed or any(name in request.headers for name in _SET_BY_PROXIES)

    @contextmanager
    def read(self, *, public: bool) -> Iterator[Session]:
        """One view of the ledger, which gives only what the reader may see."""
        if self.frozen:
            yield self.frozen
        elif public:
            with self.ledger.read() as session:
                withheld.hide_from_strangers(session)
                yield session
        else:
            with self.ledger.read_to_show() as session:
                yield session


@dataclass
class Context:
    """One request's consistent view of the ledger. `now` is real time, in a replay too.

    For a `public` request, the session has already withheld what a stranger may not see of a row.
    A route checks `public` only to leave out the operator's own pages and advice.
    """

    request: Request
    site: Site
    session: Session
    settings: Settings
    now: datetime
    public: bool

    @cached_property
    def replay_time(self) -> datetime | None:
        return meta.replay_time(self.session)

    @property
    def ledger_time(self) -> datetime:
        return self.replay_time or self.now

    @cached_property
    def members(self) -> dict[int, pool.Member]:
        return pool.members(self.session, self.settings.pool)

    @cached_property
    def model_ids(self) -> dict[str, int]:
        """By label."""
        return {member.label: model_id for model_id, member in self.members.items()}

    def label_of(self, model_id: int | None) -> str | None:
        """None for a row that no model made, such as an algorithm's."""
        return self.members[model_id].label if model_id else None

    @cached_property
    def mark(self) -> str:
        """It changes whenever the board could."""
        return snapshots.mark(self.session, self.settings, self.now)

    def reading(self, view: BoardChoice) -> Reading:
        return self.site.readings.best(self, view)

    @property
    def publishing(self) -> bool:
        """The page is bound for a static file, where no form works."""
        return self.site.frozen is not None


def _context(request: Request) -> Iterator[Context]:
    site: Site = request.app.state.site
    public = site.is_public(request)
    with site.read(public=public) as session:
        yield Context(request, site, session, site.settings(), site.clock.now(), public)


async def _turn_for_page(request: Request) -> AsyncIterator[None]:
    async with request.app.state.site.pages:
        yield


async def _turn_for_download(request: Request) -> AsyncIterator[None]:
    async with request.app.state.site.downloads:
        yield


def _page(
    _turn: Annotated[None, Depends(_turn_for_page, scope="function")],
    context: Annotated[Context, Depends(_context, scope="function")],
) -> Context:
    return context


def _download(
    _turn: Annotated[None, Depends(_turn_for_download)],
    context: Annotated[Context, Depends(_context)],
) -> Iterator[Context]:
    """A half-read cursor would outlive its transaction, and keep its connection in the past."""
    cursors: list[Any] = []

    def note(_connection: object, cursor: Any, *_: object) -> None:
        cursors.append(cursor)

    connection = context.session.connection()
    event.listen(connection, "after_cursor_execute", note)
    try:
        yield context
    finally:
        event.remove(connection, "after_cursor_execute", note)
        for cursor in cursors:
            cursor.close()


PageContext = Annotated[Context, Depends(_page)]
DownloadContext = Annotated[Context, Depends(_download)]
"""A context that lasts until the last byte of a streamed reply."""
