"""Refreshes the evidence cache with parallel requests, within a deadline.

A *wakeup* is one run of a strategy, which waits only briefly for its evidence. A *download* is one
request. A *turn* is the time at which a server's rate limit lets a request go. A *late* reply is
one that arrives after its wakeup has gone on, and it is stored for the next. A server's *backlog*
holds the requests that no wakeup waits for, which are made one at a time.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import inf
from threading import Lock
from time import monotonic, sleep
from typing import Any

from sqlmodel import Session

from modelrank.config.logs import log
from modelrank.evidence.cache import digest, writing
from modelrank.feeds import waiting
from modelrank.feeds.http import SourceError
from modelrank.ledger import backoffs, health, meta
from modelrank.ledger.tables import Health
from modelrank.router.budget import OverBudget
from modelrank.router.router import Router
from modelrank.router.timing import in_thread

# A request or a source that has failed is not tried again for at least this long.
REST = timedelta(minutes=10)
# A server's queue of background requests holds as many as its rate limit allows in this time.
BACKLOG_SECONDS = 120.0
# The time limit of any one request. A strategy stops waiting sooner, and the reply is then cached
# for later use.
LATE_SECONDS = 45.0
NO_LIMIT = ("", inf)
# This matches the parts of an address that can hold a private feed's token: the login and the
# query.
_ADDRESS = re.compile(r"://(?:[^\s/?]*@)?([^\s?]*)(?:\?\S*?(?=:?(?:\s|$)))?")


@dataclass(frozen=True)
class Download:
    """One request that would refresh the cache, unless it was made within `fresh_minutes`.

    `store` caches what `fetch` returned, and returns the number of skipped items by reason.
    """

    source: str
    key: str
    fresh_minutes: float
    fetch: Callable[[], Any]
    store: Callable[[Session, Any, datetime], Mapping[str, int]]
    # The server's address, and the requests per second that it allows.
    rate: tuple[str, float] = NO_LIMIT
    # If true, the request is made in the background, since its server is known to be slow.
    background: bool = False


@dataclass
class _Request:
    """A request that `refresh` is waiting for. Its outcome is None if it was never sent."""

    download: Download
    outcome: Future[Any] = field(default_factory=Future)
    # True if the rate limit delayed it, so that a late reply is not the source's fault.
    was_queued: bool = False
    asked_at: float = inf


# The waiting requests, by server and then by key. A server is listed for as long as a thread works
# on its backlog.
_backlogs: dict[str, dict[str, tuple[Router, Download]]] = {}
_backlogs_lock = Lock()
_unawaited: set[Future[None]] = set()


def refresh(router: Router, downloads: Sequence[Download]) -> None:
    """Makes the requests whose results are stale, waiting at most `evidence.timeout_seconds`.

    A source's failure is recorded and never raised. In a replay nothing is fetched.
    """
    timeout = router.settings.evidence.timeout_seconds
    by_rate = defaultdict(list)
    for download in _stale(router, downloads):
        if download.background:
            _put_off(router, download)
        else:
            by_rate[download.rate].append(_Request(download))
    if not (requests := [request for group in by_rate.values() for request in group]):
        return
    for group in by_rate.values():
        _in_thread(_ask_in_turn, router, group, monotonic() + timeout)
    _, pending = wait([request.outcome for request in requests], timeout)
    late = [request for request in requests if request.outcome in pending]
    outcomes = [(x.download, x.outcome.result()) for x in requests if x.outcome not in pending]
    outcomes += [(x.download, _too_slow(timeout)) for x in late if not x.was_queued]
    _record_all(router, outcomes)
    judged = {download.source for download, outcome in outcomes if outcome is not None}
    for request in late:
        _in_thread(_keep_late, router, request, request.download.source in judged)


def await_late_replies() -> None:
    """Waits a while for background requests to be cached, in a process that is about to end."""
    deadline = monotonic() + LATE_SECONDS
    while _unawaited and monotonic() < deadline:
        wait(_unawaited.copy(), deadline - monotonic())


def _in_thread(work: Callable[..., None], *arguments: object) -> None:
    """Runs `work` in a daemon thread, which only `await_late_replies` waits for."""
    done = in_thread(work, *arguments)
    _unawaited.add(done)
    done.add_done_callback(_unawaited.discard)
    done.add_done_callback(Future.result)  # an error that a callback raises is logged


def _ask_in_turn(router: Router, requests: Sequence[_Request], deadline: float) -> None:
    """Sends requests to one server as its rate limit allows, and puts off those past `deadline`.

    Each send time is reserved only when needed, so that strategies that run at once share the
    server evenly.
    """
    for place, request in enumerate(requests):
        rate = request.download.rate
        patience = deadline - monotonic()
        delay = 0.0 if rate == NO_LIMIT else waiting.book_turn(*rate, max(patience, 0.0))
        if delay is None:
            _put_off(router, request.download)
            request.outcome.set_result(None)
            continue
        if delay:
            for behind in requests[place:]:
                behind.was_queued = True
            sleep(delay)
        _in_thread(_ask, router, request)


def _ask(router: Router, request: _Request) -> None:
    def fetch() -> Any:
        # The request is dropped if its source began a backoff while it waited.
        is_wanted = not request.was_queued or _stale(router, [request.download])
        return request.download.fetch() if is_wanted else None

    request.asked_at = monotonic()
    request.outcome.set_result(_outcome(fetch))


def _too_slow(seconds: float) -> SourceError:
    return SourceError(f"no answer within {seconds:g} s")


def _keep_late(router: Router, request: _Request, is_judged: bool) -> None:
    """Waits for a reply that `refresh` has stopped waiting for, and caches it.

    `is_judged` means that `refresh` has already recorded whether the source works. A failure is
    then recorded only if it would block all requests to the source.
    """
    download, outcome = request.download, request.outcome.result()
    timeout = router.settings.evidence.timeout_seconds
    with _logging_errors(download):
        if isinstance(outcome, Exception):
            if _blocks_all(outcome) or not is_judged:
                _record_all(router, [(download, outcome)])
        elif outcome is not None:
            if monotonic() - request.asked_at > timeout and not is_judged:
                _record_all(router, [(download, _too_slow(timeout))])
            with writing(router) as session:
                _store(session, download, outcome, router.clock.now())


def _put_off(router: Router, download: Download) -> None:
    """Queues a request to be made in the background, or drops it if its server's queue is full.

    A dropped request stays stale, so a later `refresh` makes it again.
    """
    server, per_second = download.rate
    with _backlogs_lock:
        if server not in _backlogs:
            _backlogs[server] = {}
            # All strategies share the backlog, so its log lines must not name this one.
            Context().run(_in_thread, _work_off, server)
        if len(_backlogs[server]) < BACKLOG_SECONDS * per_second:
            _backlogs[server][download.key] = router, download


def _work_off(server: str) -> None:
    """Sends a server's backlog of requests, one at a time.

    It reserves only one send time at once, so a long backlog hardly delays the requests that a
    strategy is waiting for.
    """
    while queued := _next_in_backlog(server):
        router, download = queued
        with _logging_errors(download):
            is_wanted = _stale(router, [download])
            delay = waiting.book_turn(*download.rate, LATE_SECONDS) if is_wanted else None
            if delay is None:
                continue
            sleep(delay)
            _record_all(router, [(download, _outcome(download.fetch))])
            if download.background:  # A slow server's rate limit counts from the end of its reply.
                waiting.book_turn(*download.rate, patience=0)


def _next_in_backlog(server: str) -> tuple[Router, Download] | None:
    with _backlogs_lock:
        if backlog := _backlogs[server]:
            return backlog.pop(next(iter(backlog)))
        del _backlogs[server]
        return None


@contextmanager
def _logging_errors(download: Download) -> Iterator[None]:
    """Logs any error in the block, for background work that has no caller to raise it to."""
    try:
        yield
    except Exception as error:
        log.warning("late reply not stored", source=download.source, reason=reason_for(error))


def _stale(router: Router, downloads: Sequence[Download]) -> list[Download]:
    """Returns the distinct requests that are due: not made lately, nor waiting after a failure.

    In a replay of past markets, none is due.
    """
    if not downloads:
        return []
    keys = {key for download in downloads for key in (download.key, digest(download.source))}
    with router.ledger.read() as session:
        if meta.get(session, "kind") == "replay":
            return []
        paused = set(backoffs.in_force(session, keys, router.clock.now()))
    return list({d.key: d for d in downloads if not {d.key, digest(d.source)} & paused}.values())


def _outcome(fetch: Callable[[], Any]) -> Any:
    """Returns the result of `fetch`, or the exception that it raised."""
    try:
        return fetch()
    except Exception as error:
        return error


def _record_all(router: Router, outcomes: Sequence[tuple[Download, Any]]) -> None:
    """Caches the replies, and records each source's health.

    A download whose outcome is None was never sent, and is skipped.
    """
    by_source = defaultdict(list)
    for download, outcome in outcomes:
        if outcome is not None:
            by_source[download.source].append((download, outcome))
    with writing(router) as session:
        for source, its_own in sorted(by_source.items()):
            _record(session, source, its_own, router.clock.now())


def _store(session: Session, download: Download, reply: Any, now: datetime) -> Mapping[str, int]:
    backoffs.begin(session, download.key, now + timedelta(minutes=download.fresh_minutes))
    return download.store(session, reply, now)


def _record(
    session: Session, source: str, outcomes: list[tuple[Download, Any]], now: datetime
) -> None:
    """Caches one source's replies, and backs off from the requests or the source that failed."""
    skipped = Counter[str]()
    faults = []
    answered = False
    for download, outcome in outcomes:
        if isinstance(outcome, OverBudget):
            skipped[str(outcome)] += 1
        elif isinstance(outcome, Exception):
            faults.append(outcome)
            skipped[reason_for(outcome)] += 1
            backoffs.begin(session, download.key, now + REST)
        else:
            answered = True
            skipped.update(_store(session, download, outcome, now))
    # A source that answered some queries keeps being asked, unless it refuses us altogether.
    failed = bool(faults) and (not answered or any(map(_blocks_all, faults)))
    error = reason_for(faults[0]) if failed else None
    if failed:
        asked = max(getattr(fault, "retry_after", None) or 0 for fault in faults)
        rest = max(REST, backoffs.asked_for(asked))
        backoffs.begin(session, digest(source), now + rest)
        was_failing = health.is_failing(session.get(Health, ("source", source)))
        tell = log.info if was_failing else log.warning
        tell("source skipped", source=source, reason=error)
    elif skipped:
        log.info("items skipped", source=source, reasons=dict(skipped))
    health.report(session, "source", source, now, error=error, detail={"skipped": dict(skipped)})


def _blocks_all(fault: Exception) -> bool:
    """Returns whether an HTTP status means that the source would refuse other requests too."""
    return getattr(fault, "status", None) in (401, 402, 403, 429)


def reason_for(fault: Exception) -> str:
    """Returns an error's text, shortened, without keys or the login and query of any address."""
    known = fault if isinstance(fault, SourceError) else SourceError(repr(fault))
    return _ADDRESS.sub(r"://\1", str(known))[:300]
