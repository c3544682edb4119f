"""Bringing the cache up to date, side by side and within a deadline."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import datetime, timedelta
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
    patience_seconds: float = PATIENCE_SECONDS


def refresh(router: Router, wants: Sequence[Want]) -> None:
    """Fetch what is stale. A source's fault is recorded, never raised. A replay fetches nothing."""
    going = _with_turns(_stale(router, wants))
    if not going:
        return
    timeout = router.settings.evidence.timeout_seconds
    threads = ThreadPoolExecutor(len(going), "evidence")
    futures = []
    for want, turn in going:
        # In this thread, where Ctrl-C can end the wait.
        sleep(max(0.0, turn - monotonic()))
        futures.append(threads.submit(want.fetch))
    threads.shutdown(wait=False)
    wait(futures, timeout)
    by_source = defaultdict(list)
    for (want, _), future in zip(going, futures, strict=True):
        by_source[want.source].append((want, _outcome(future, timeout)))
    with router.ledger.write() as session:
        lock(session, "evidence")
        for source, outcomes in sorted(by_source.items()):
            _record(session, source, outcomes, router.clock.now())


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
        delay = waiting.book_turn(*want.rate, want.patience_seconds) if want.rate else 0.0
        if delay is not None:
            going.append((want, monotonic() + delay))
    return sorted(going, key=lambda pair: pair[1])


def _outcome(future: Future[Any], timeout: float) -> Any:
    if not future.done():
        return SourceError(f"no answer within {timeout:g} s")
    return future.exception() or future.result()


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
            skipped.update(want.store(session, outcome, now))
            backoffs.begin(session, want.key, now + timedelta(minutes=want.fresh_minutes))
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
