"""Tracks one pass over a source's items, so that a bad reply loses only the item it concerns."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlmodel import col, delete, select

from modelrank.config.errors import FAULTS, ModelRankError
from modelrank.config.logs import log
from modelrank.config.secrets import redact
from modelrank.feeds.public import Disabled, SourceOff
from modelrank.ledger import backoffs, health
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Health
from modelrank.router.budget import OverBudget
from modelrank.router.router import Router

# These HTTP statuses mean that the service refuses us altogether, not just one request. More
# requests would only prolong a block.
REFUSALS = (401, 403, 418, 429, 451)
FAILURES_IN_A_ROW = 3
RETRY = timedelta(minutes=50)
MAX_REASONS = 20


@dataclass
class Pass:
    """The counts and failures of one pass of drafting or resolving over one source.

    `done` counts the markets opened or the outcomes proposed. `answered` counts the items that
    ended without a failure, and `error` is the latest failure. `stopped` says that no more items
    should be tried, and `wait` is how long the source asked to be left alone.
    """

    name: str
    done: int = 0
    answered: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    error: str | None = None
    disabled: bool = False
    stopped: bool = False
    wait: timedelta = timedelta(0)
    _in_a_row: int = 0

    @contextmanager
    def attempt(self, item: str | None = None) -> Iterator[None]:
        """Runs a `with` block for one item, recording any failure instead of raising it.

        Without an `item`, a failure counts as the whole source's, and stops the pass.
        """
        try:
            yield
        except FAULTS as error:
            self._failed(error, item)
        else:
            if item is not None:
                self.answered += 1
                self._in_a_row = 0

    def _failed(self, error: BaseException, item: str | None) -> None:
        known = isinstance(error, ModelRankError)
        status = getattr(error, "status", None)
        self.error = redact(str(error) if known else f"{type(error).__name__}: {error}")[:300]
        self.disabled = isinstance(error, Disabled) and item is None
        self.skipped[f"{item}: {self.error}" if item else self.error] += 1
        self._in_a_row += known and status not in (400, 404)
        self.wait = max(self.wait, backoffs.asked_for(getattr(error, "retry_after", None)))
        self.stopped = (
            item is None
            or bool(self.wait)
            or status in REFUSALS
            or self._in_a_row >= FAILURES_IN_A_ROW
            or (isinstance(error, SourceOff | OverBudget) and not isinstance(error, Disabled))
        )
        if not self.disabled:
            log.info("skipped", source=self.name, item=item, reason=self.error, exc_info=not known)

    @property
    def failed(self) -> bool:
        return self.stopped or (self.error is not None and not self.answered)

    def report(self, ledger: Ledger, now: datetime, counted_as: str) -> None:
        """Stores the source's health for `status`, with `done` under the name `counted_as`.

        If nothing was asked of the source, nothing was learned, so its last report is kept.
        """
        if self.disabled:
            forget(ledger, [self.name])
        elif self.answered or self.skipped:
            detail = {counted_as: self.done, "skipped": dict(self.skipped.most_common(MAX_REASONS))}
            with ledger.write() as session:
                error = self.error if self.failed else None
                health.report(session, "source", self.name, now, error=error, detail=detail)
                if self.wait:
                    backoffs.begin(session, self.name, now + self.wait, self.error or "")


def backing_off(router: Router, name: str) -> bool:
    with router.ledger.read() as session:
        return bool(backoffs.in_force(session, [name], router.clock.now()))


def forget(ledger: Ledger, names: Collection[str]) -> None:
    """Deletes these sources' health records, so that `status` stops showing their old failures."""
    these = col(Health.kind) == "source", col(Health.name).in_(names)
    with ledger.read() as session:
        if session.exec(select(Health.name).where(*these)).first() is None:
            return
    with ledger.write() as session:
        session.exec(delete(Health).where(*these))
