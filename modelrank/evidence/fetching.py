"""Bringing the cache up to date, side by side and within a deadline.

A *late* reply is one that arrives after its wakeup has gone on. It is stored for the next.
A *background* request is one that no wakeup waits for at all.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from threading import Lock, Thread
from time import monotonic, sleep
from typing import Any

from sqlmodel import Session

from modelrank.config.logs import log
from modelrank.evidence.cache import digest
from modelrank.feeds import waiting
from modelrank.feeds.http import SourceError
from modelrank.ledger import backoffs, health, meta
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Health
from modelrank.router.budget import OverBudget
from modelrank.router.router import Router

REST = timedelta(minutes=10)
# A request whose turn under a rate limit is further off than this is left for another time.
# It covers the queue when all of a worker's wakeups begin at once, as on the first day.
PATIENCE_SECONDS = 90.0
# How long a request may take at all, which is longer than any wakeup waits.
LATE_SECONDS = 45.0
# While a source answers within this share of a wakeup's wait, only our own pacing is slow.
PROMPT_SHARE = 0.2
MAX_IN_BACKGROUND = 16
# A private feed's token is in its address: before the host, or in the query.
_ADDRESS = re.compile(r"://(?:[^\s/?]*@)?([^\s?]*)(?:\?\S*?(?=:?(?:\s|$)))?")


@dataclass(frozen=True)
class Want:
    """One request. `store` keeps what `fetch` gave, and returns the skipped items by reason."""

    source: str
    key: str
    fresh_minutes: float
    fetch: Callable[[], Any]
    store: Callable[[Session, Any, datetime], Mapping[str, int]]
    # The server's address and the requests a second that it takes, if it has a limit.
    rate: tuple[str, float] | None = None
    background: bool = False


# By source: when it last answered promptly, by `monotonic`.
_prompt_at: dict[str, float] = defaultdict(float)
# By server: held by the one background request that is under way there.
_lanes: dict[str, Lock] = defaultdict(Lock)
_in_background: set[Future[Any]] = set()
_late: set[Future[Any]] = set()


def refresh(router: Router, wants: Sequence[Want]) -> None:
    """Fetch what is stale. A source's fault is recorded, never raised. A replay fetches nothing."""
    stale = _stale(router, wants)
    for want in stale:
        if want.background and len(_in_background) < MAX_IN_BACKGROUND:
            done: Future[Any] = Future()
            _in_background.add(done)
            Thread(target=_fetch_in_background, args=(router, want, done), daemon=True).start()
    going = _with_turns([want for want in stale if not want.background])
    if not going:
        return
    began, timeout = monotonic(), router.settings.evidence.timeout_seconds
    started = [(want, turn, _start(router, want, turn)) for want, turn in going]
    for want, turn, future in started:
        # Time in our own queue is not held against a source that answers promptly meanwhile.
        while not future.done():
            left = max(began, min(turn, _prompt_at[want.source])) + timeout - monotonic()
            if left <= 0:
                break
            wait([future], left)
    outcomes, late = [], []
    for want, _, future in started:
        if future.done():
            outcomes.append((want, future.result()))
        else:
            outcomes.append((want, SourceError(f"no answer within {timeout:g} s")))
            late.append((want, future))
    _record_all(router, outcomes)
    for want, future in late:
        _late.add(kept := Future[Any]())
        future.add_done_callback(partial(_keep_late, router, want, kept))


def await_late_replies() -> None:
    """Give late and background replies time to be stored, in a process that is about to end."""
    wait(_in_background | _late, LATE_SECONDS)


def _start(router: Router, want: Want, turn: float) -> Future[Any]:
    """Fetch it at its turn, in a thread that never keeps the process from ending."""
    future: Future[Any] = Future()
    prompt = PROMPT_SHARE * router.settings.evidence.timeout_seconds

    def work() -> None:
        sleep(delay := max(0.0, turn - monotonic()))
        asked = monotonic()
        # A source that has begun to rest meanwhile is not asked.
        outcome = _outcome(lambda: want.fetch() if not delay or _stale(router, [want]) else None)
        if outcome and not isinstance(outcome, Exception) and monotonic() - asked <= prompt:
            _prompt_at[want.source] = monotonic()
        future.set_result(outcome)

    Thread(target=work, name="evidence", daemon=True).start()
    return future


def _fetch_in_background(router: Router, want: Want, done: Future[Any]) -> None:
    """Such requests go one at a time, and their rate counts from the end of the last reply."""
    server, per_second = want.rate or (want.source, 1.0)
    with _lanes[server]:
        is_wanted = False
        with _unawaited(want, done, _in_background):
            if is_wanted := bool(_stale(router, [want])):
                _record_all(router, [(want, _outcome(want.fetch))])
        if is_wanted:
            sleep(1 / per_second)


def _keep_late(router: Router, want: Want, kept: Future[Any], future: Future[Any]) -> None:
    """The source stays on record as too slow, and its reply is there for the next wakeup."""
    outcome = future.result()
    with _unawaited(want, kept, _late):
        if outcome is not None and not isinstance(outcome, Exception):
            with router.ledger.write() as session:
                lock(session, "evidence")
                _store(session, want, outcome, router.clock.now())


@contextmanager
def _unawaited(want: Want, done: Future[Any], under_way: set[Future[Any]]) -> Iterator[None]:
    """For work that has no caller left to raise to. However it ends, it is marked as done."""
    try:
        yield
    except Exception as error:
        log.warning("late reply not stored", source=want.source, reason=reason_for(error))
    finally:
        under_way.discard(done)
        done.set_result(None)


def _stale(router: Router, wants: Sequence[Want]) -> list[Want]:
    if not wants:
        return []
    keys = {key for want in wants for key in (want.key, digest(want.source))}
    with router.ledger.read() as session:
        if meta.get(session, "kind") == "replay":
            return []
        paused = set(backoffs.in_force(session, keys, router.clock.now()))
    return list({w.key: w for w in wants if not {w.key, digest(w.source)} & paused}.values())


def _with_turns(wants: Sequence[Want]) -> list[tuple[Want, float]]:
    """Those whose turn comes soon enough, with its time by `monotonic`, earliest first."""
    going = []
    for want in wants:
        delay = waiting.book_turn(*want.rate, PATIENCE_SECONDS) if want.rate else 0.0
        if delay is not None:
            going.append((want, monotonic() + delay))
    return sorted(going, key=lambda pair: pair[1])


def _outcome(fetch: Callable[[], Any]) -> Any:
    """What it returned, or else the error that it raised."""
    try:
        return fetch()
    except Exception as error:
        return error


def _record_all(router: Router, outcomes: Sequence[tuple[Want, Any]]) -> None:
    """An outcome of None is that of a request that was not made."""
    by_source = defaultdict(list)
    for want, outcome in outcomes:
        if outcome is not None:
            by_source[want.source].append((want, outcome))
    with router.ledger.write() as session:
        lock(session, "evidence")
        for source, its_own in sorted(by_source.items()):
            _record(session, source, its_own, router.clock.now())


def _store(session: Session, want: Want, reply: Any, now: datetime) -> Mapping[str, int]:
    backoffs.begin(session, want.key, now + timedelta(minutes=want.fresh_minutes))
    return want.store(session, reply, now)


def _record(session: Session, source: str, outcomes: list[tuple[Want, Any]], now: datetime) -> None:
    skipped, faults, answered = Counter[str](), [], False
    for want, outcome in outcomes:
        if isinstance(outcome, OverBudget):
            skipped[str(outcome)] += 1
        elif isinstance(outcome, Exception):
            faults.append(outcome)
            skipped[reason_for(outcome)] += 1
            backoffs.begin(session, want.key, now + REST)
        else:
            answered = True
            skipped.update(_store(session, want, outcome, now))
    # One query that a working service cannot answer is no reason to stop asking it others.
    failed = bool(faults) and (not answered or any(map(_blocks_all, faults)))
    error = reason_for(faults[0]) if failed else None
    if failed:
        asked = max(getattr(fault, "retry_after", None) or 0 for fault in faults)
        rest = max(REST, backoffs.asked_for(asked))
        backoffs.begin(session, digest(source), now + rest)
        tell = (
            log.info if health.is_failing(session.get(Health, ("source", source))) else log.warning
        )
        tell("source skipped", source=source, reason=error)
    elif skipped:
        log.info("items skipped", source=source, reasons=dict(skipped))
    health.report(session, "source", source, now, error=error, detail={"skipped": dict(skipped)})


def _blocks_all(fault: Exception) -> bool:
    return getattr(fault, "status", None) in (401, 402, 403, 429)


def reason_for(fault: Exception) -> str:
    """A SourceError has had keys struck from it."""
    known = fault if isinstance(fault, SourceError) else SourceError(repr(fault))
    return _ADDRESS.sub(r"://\1", str(known))[:300]
