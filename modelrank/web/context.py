"""Defines what a route is given: the lasting `Site`, and a `Context` for each request.

A route asks for its context by annotation, as in `def page(context: PageContext)`.
"""

from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from threading import Lock
from typing import Annotated, Any, TypeVar, cast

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

T = TypeVar("T")
# These two limits add up to less than the database's pool of connections, so that no request waits
# for a connection.
PAGES_AT_ONCE = 8
DOWNLOADS_AT_ONCE = 3
_SET_BY_PROXIES = ("Forwarded", "X-Forwarded-For", "X-Real-IP")


@dataclass
class Site:
    """The state that lasts from one request to the next: the ledger, the settings and the caches.

    `frozen` is set only by `publish`, to the one session from which all of its pages are read.
    `exposed` is true if the server listens on an address that other machines can reach.
    """

    home: Home
    ledger: Ledger
    clock: Clock = field(default_factory=SystemClock)
    frozen: Session | None = None
    exposed: bool = False

    def __post_init__(self) -> None:
        self._edited = self._last_edit()
        self._settings = self.home.settings()
        self.pages = Semaphore(PAGES_AT_ONCE)
        self.downloads = Semaphore(DOWNLOADS_AT_ONCE)
        # Each name maps to a pair: a value that changes when the result is stale, and the result.
        self.cache: dict[Hashable, tuple[object, Any]] = {}
        # The latest board that the site computed for each choice of period. See `queries.boards`.
        self.readings: dict[Hashable, Any] = {}
        self.locks: dict[Hashable, Lock] = {}

    def _last_edit(self) -> tuple[int, int] | None:
        try:
            found = self.home.settings_file.stat()
        except FileNotFoundError:
            return None
        return found.st_mtime_ns, found.st_size

    def settings(self) -> Settings:
        """Returns the settings as last saved, or the last valid ones while the file has a fault."""
        if (edited := self._last_edit()) != self._edited:
            try:
                self._settings = self.home.settings()
            except ModelRankError as error:
                log.warning(f"The site keeps its earlier settings. {error}")
            self._edited = edited
        return self._settings

    def is_public(self, request: Request) -> bool:
        """Returns whether this request may come from someone other than the operator."""
        if self.frozen:
            return True
        if (chosen := self.settings().site.public) is not None:
            return chosen
        return self.exposed or any(name in request.headers for name in _SET_BY_PROXIES)

    def lock(self, name: Hashable) -> Lock:
        """Returns the lock with this name, which all requests to the site share."""
        return self.locks.setdefault(name, Lock())

    @contextmanager
    def read(self, *, public: bool) -> Iterator[Session]:
        """Yields a read-only session, which withholds private text if the reader is `public`."""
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
    """Everything that one request needs, including a consistent read-only session on the ledger.

    `now` is the real time, even in a replay. A request is `public` if it may come from someone
    other than the operator. Its session then withholds private text by itself, so a route checks
    `public` only to leave out the operator's own pages and advice.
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
        """The time that a replay has reached, or the real time in a live ledger."""
        return self.replay_time or self.now

    @cached_property
    def members(self) -> dict[int, pool.Member]:
        return pool.members(self.session, self.settings.pool)

    @cached_property
    def model_ids(self) -> dict[str, int]:
        """The id of each model in the ledger, keyed by the label that the site shows for it."""
        return {member.label: model_id for model_id, member in self.members.items()}

    def label_of(self, model_id: int | None) -> str | None:
        """Returns a model's label, or None for a row that no model made, such as an algorithm's."""
        return self.members[model_id].label if model_id else None

    @cached_property
    def mark(self) -> str:
        """A digest that changes whenever the rows or the settings behind the leaderboard do."""
        return snapshots.mark(self.session, self.settings, self.now)

    def cached(self, name: Hashable, mark: object, compute: Callable[[], T]) -> T:
        """Returns `compute()`, which is kept under `name` for as long as `mark` stays the same.

        Requests for the same name wait for each other, so that a result is computed only once.
        All readers share the result, so if it holds private text, `mark` must include `public`.
        """
        cache = self.site.cache
        with self.site.lock(name):
            if name not in cache or cache[name][0] != mark:
                cache.pop(name, None)  # frees the old result's memory before the new one is made
                cache[name] = mark, compute()
            return cast(T, cache[name][1])

    @property
    def publishing(self) -> bool:
        """Whether the page is being written to a static file, in which no form can work."""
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
    """Yields a download's context, and afterwards closes every database cursor that it opened.

    A download may stop halfway. Its half-read cursor would then outlive the transaction, and later
    users of that connection would see old data.
    """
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
