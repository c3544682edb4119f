"""Defines the base class of the exchanges' clients, which pages, retries and counts failures."""

import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import count
from threading import Event
from typing import Any, ClassVar

from pydantic import ValidationError

from modelrank.config.clock import Clock
from modelrank.config.mirrors import Mirror
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.mirrors.sighting import Sighting

BATCH = 100
MAX_PAGES = 1000
MAX_SINGLES = 500
MAX_FAILURES_IN_A_ROW = 5
MAX_STEP_SECONDS = 240
MAX_REFUSALS = 2
# By HTTP status, these are the seconds to wait before each new try of a failed request.
WAITS_SECONDS = {429: (1, 2, 4, 8), 502: (1,), 503: (1,), 504: (1,)}
# An exchange that asks us to wait longer than this gets no more requests in this sync.
LONGEST_WAIT_SECONDS = 15
Page = tuple[list[Any], Any]
"""A page's items, and the cursor of the next page if there is one."""


class Service(ABC):
    """Reads one exchange for one *sync*, which is one round of updating our copies of its markets.

    A bad reply is counted in `skipped`, and never raised.
    """

    name: ClassVar[str]
    address: ClassVar[str]
    per_second: ClassVar[float]
    id_field: ClassVar[str] = "id"
    lists_rules: ClassVar[bool] = True  # whether its lists carry each market's rules

    def __init__(
        self, client: Client, settings: Mirror, clock: Clock, stop: Event | None = None
    ) -> None:
        """Starts a sync. Once `stop` is set, no new request is sent."""
        self.client, self.settings, self.clock = client, settings, clock
        self.skipped: Counter[str] = Counter()
        self.answered = False
        self.error: str | None = None  # the first failure that cost more than one market
        self.retry_after: float | None = None
        self._unreadable: set[str] = set()
        self._stop = stop or Event()
        self._failures = 0  # failed requests in a row
        self._refusals = 0  # requests that met a 429 at every try
        self.started = self._asked_at = clock.now()

    @staticmethod
    @abstractmethod
    def read(item: Any, seen_at: datetime) -> Sighting:
        """Parses one market of a reply, and raises ValidationError if it is not as expected."""

    @abstractmethod
    def page(self, cursor: Any) -> Page:
        """Fetches the page of open markets at `cursor`, which is None for the first page."""

    @abstractmethod
    def single(self, market: str) -> Any:
        """Fetches one market by its id, whether it is open, closed or resolved."""

    def batches(self) -> Sequence[Callable[[Sequence[str]], list[Any]]]:
        """Returns functions that fetch many markets by id. Each is tried on those still missing."""
        return ()

    def event(self, event_id: str) -> list[Any]:
        """Fetches an event's markets. Only a service that sets `Sighting.event_id` needs this."""
        raise NotImplementedError

    def read_several(self, item: Any, seen_at: datetime) -> list[Sighting]:
        """Parses one item of a reply, which on some exchanges holds several markets."""
        return [self.read(item, seen_at)]

    def item_of(self, market: str) -> str:
        """Returns the id by which to fetch this market, which may be that of a parent market."""
        return market

    def listed(self) -> Iterator[list[Sighting]]:
        """Yields the exchange's open markets, one page at a time."""
        self._failures = 0  # Earlier failures to fetch single markets must not stop the listing.
        cursors: list[Any] = [None]
        for _ in self._in_time(range(MAX_PAGES)):
            if (page := self._attempt(self.page, cursors[-1])) is None:
                return
            items, cursor = page
            if not items and (cursor or len(cursors) == 1):
                self.skipped["empty page"] += 1
            yield self._read_all(items)
            if not cursor:
                return
            if cursor in cursors:
                self._cut_short("cursor repeats")
                return
            cursors.append(cursor)
        if len(cursors) > MAX_PAGES:
            self._cut_short(f"over {MAX_PAGES} pages")

    def look_up(self, ids: Sequence[str]) -> Iterator[list[Sighting]]:
        """Yields these markets, open or not: first in batches, and then the missing ones singly."""
        missing = dict.fromkeys(ids)
        for ask in self.batches():
            wanted = [x for x in missing if x not in self._unreadable]
            for start in self._in_time(range(0, len(wanted), BATCH)):
                items = self._attempt(ask, wanted[start : start + BATCH]) or []
                found = {x.id: x for x in self._read_all(items) if x.id in missing}
                for market in found:
                    del missing[market]
                yield list(found.values())
        yield from self._singly(list(missing))

    def whole_events(self, ids: Sequence[str]) -> Iterator[list[Sighting]]:
        """Yields the markets of each of these events, whether they are open or not."""
        before = self._failures
        for event_id in self._one_by_one(ids):
            yield self._read_all(self._attempt(self.event, event_id, alone=True) or [])
        # Failures to fetch events must not stop the later requests for known markets' prices.
        self._failures = min(before, self._failures)

    def _singly(self, ids: Sequence[str]) -> Iterator[list[Sighting]]:
        wanted: dict[str, set[str]] = defaultdict(set)
        for market in ids:
            wanted[self.item_of(market)].add(market)
        for item_id in self._one_by_one([x for x in wanted if x not in self._unreadable]):
            item = self._attempt(lambda x: [self.single(x)], item_id, alone=True)
            yield [x for x in self._read_all(item or []) if x.id in wanted[item_id]]

    def _one_by_one(self, ids: Sequence[str]) -> Iterator[str]:
        if len(ids) > MAX_SINGLES and not self._stopped:
            self.skipped["left for the next sync"] += len(ids) - MAX_SINGLES
        return self._in_time(ids[:MAX_SINGLES])

    def _in_time(self, steps: Iterable[Any]) -> Iterator[Any]:
        """Yields the steps until requests must stop, or until `MAX_STEP_SECONDS` have passed."""
        deadline = time.monotonic() + MAX_STEP_SECONDS
        for step in steps:
            if self._stopped:
                return
            if time.monotonic() > deadline:
                self._cut_short("too slow")
                return
            yield step

    def _attempt(self, ask: Callable[[Any], Any], argument: Any, *, alone: bool = False) -> Any:
        """Returns `ask(argument)`, or None after counting its failure. A busy exchange is retried.

        `alone` means that the request is for a single market or event, so a 404 is no outage.
        """
        for tried in count():
            self._asked_at = self.clock.now()
            try:
                reply = ask(argument)
                break
            except SourceError as error:
                seconds = _wait_after(error, tried)
                if seconds is None or self._stop.wait(seconds):
                    self._failed(error, alone=alone)
                    return None
        self.answered = True
        self._failures = 0
        return reply

    @property
    def _stopped(self) -> bool:
        return (
            self._stop.is_set()
            or self._failures >= MAX_FAILURES_IN_A_ROW
            or self._refusals >= MAX_REFUSALS
            or (self.retry_after or 0) > LONGEST_WAIT_SECONDS
        )

    def _failed(self, error: SourceError, *, alone: bool) -> None:
        if alone and error.status == 404:
            self.skipped["market not found"] += 1
            return
        self.skipped[error.reason] += 1
        self._failures += 1
        self.retry_after = error.retry_after
        self._refusals += error.status == 429
        if self._stopped or not alone:
            self.error = self.error or str(error)

    def _cut_short(self, reason: str) -> None:
        self.skipped[reason] += 1
        self.error = self.error or f"cut short: {reason}"

    def _read_all(self, items: list[Any]) -> list[Sighting]:
        sightings = []
        for item in items:
            try:
                sightings += self.read_several(item, self._asked_at)
            except ValidationError as error:
                where = next(iter(error.errors()[0]["loc"]), "the market itself")
                self.skipped[f"changed field: {where}"] += 1
                if isinstance(item, dict):
                    self._unreadable.add(str(item.get(self.id_field)))
        return sightings


def _wait_after(error: SourceError, tried: int) -> float | None:
    """Returns the seconds to wait before the request is sent again, or None to give it up."""
    waits = WAITS_SECONDS.get(error.status or 0, ())
    if tried >= len(waits):
        return None
    seconds = waits[tried] if error.retry_after is None else error.retry_after
    return seconds if seconds <= LONGEST_WAIT_SECONDS else None


def items_of(reply: Any, key: str | None = None) -> list[Any]:
    """Returns the list under `key` in a reply, or the reply itself if no key is given."""
    items = reply.get(key) if key and isinstance(reply, dict) else reply
    if not isinstance(items, list) or (key and items is reply):
        what = key or "markets"
        raise SourceError(f"the reply holds no list of {what}", reason=f"changed field: {what}")
    return items
