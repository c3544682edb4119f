"""Recovers when the clock was ahead and has been set back.

Times that were stored meanwhile now lie in the future, and the fleet would wait until they came.
"""

from datetime import datetime, timedelta
from typing import Any

from sqlmodel import Session, col, func, select, update

from modelrank.agents.context import Fleet
from modelrank.config.clock import iso
from modelrank.config.logs import log
from modelrank.fleet.live import timetable
from modelrank.fleet.live.loading import FleetSetup
from modelrank.ledger.tables import Assignment, Health, Market, Quote
from modelrank.ledger.tables.backoffs import Backoff
from modelrank.ledger.tables.timetable import Turn

# A stored time that is less than this far ahead is ignored, since machines' clocks differ.
TOLERANCE = timedelta(minutes=3)
# Recoveries are at least this far apart, since another machine's clock may stay ahead, and each
# recovery runs every job.
REST = timedelta(minutes=10)
# This job runs every minute, so with a correct clock it is never due beyond the tolerance.
_FREQUENT_JOB = "job/close"
_PAST_TIMES: tuple[Any, ...] = (
    Health.ok_at,
    Health.failed_at,
    Assignment.assigned_at,
    Assignment.tried_at,
    Assignment.reviewed_at,
    Assignment.evidence_at,
)


class Rewinder:
    def __init__(self) -> None:
        self._looked_at: datetime | None = None
        self._rewound_at: datetime | None = None

    def recover(self, setup: FleetSetup) -> bool:
        """Resets the schedule and any stored times in the future, and returns whether it did."""
        fleet = setup.fleet
        with fleet.ledger.read() as session:
            stamps = [*_latest_stamps(session), self._looked_at]
        now = self._looked_at = fleet.clock.now()
        reached = max(filter(None, stamps), default=now)
        if reached <= now + TOLERANCE:
            return False
        if self._rewound_at and self._rewound_at <= now < self._rewound_at + REST:
            return False
        log.warning(f"A clock has been as far ahead as {iso(reached)}. The schedule starts afresh.")
        with fleet.ledger.write() as session:
            timetable.restart(session, setup, now)
            _rewind(session, fleet, now, reached)
        self._rewound_at = now
        return True


def _latest_stamps(session: Session) -> list[datetime | None]:
    """Returns the latest stored times, which lie in the future if the clock has been ahead.

    The newest price from an outside exchange is among them, since it may have been read before the
    clock was set back.
    """
    reports = select(func.max(Health.ok_at), func.max(Health.failed_at))
    due = session.exec(select(Turn.due_at).where(Turn.task == _FREQUENT_JOB)).first()
    newest_quote = select(Quote.time).join(Market).where(col(Market.mirrored))
    newest_quote = newest_quote.where(Quote.id == select(func.max(Quote.id)).scalar_subquery())
    return [*session.exec(reports).one(), due, session.exec(newest_quote).first()]


def _rewind(session: Session, fleet: Fleet, now: datetime, reached: datetime) -> None:
    """Moves stored times that lie in the future back to the present.

    Rows in the ledger's chain of hashes keep their times, since a change would break the chain.
    """
    mirrors = select(Market.id).where(col(Market.mirrored), Market.quoted_at > now)
    quotes = update(Quote).where(col(Quote.market).in_(mirrors), col(Quote.time) > now)
    session.exec(quotes.values(time=now))
    for column in (Market.quoted_at, Market.created_at):
        early = update(Market).where(col(Market.mirrored), col(column) > now)
        session.exec(early.values({column: now}))
    for stamp in _PAST_TIMES:
        session.exec(update(stamp.class_).where(stamp > now).values({stamp: now}))
    # Only our own markets are reopened here. One that follows an outside exchange opens again when
    # it is next read from there.
    native = col(Market.mirrored).is_(False), col(Market.status) == "closed"
    session.exec(update(Market).where(*native, col(Market.closes_at) > now).values(status="open"))
    payable = now + timedelta(hours=fleet.settings.exchange.payout_delay_hours)
    late = col(Market.status) == "proposed", col(Market.payable_at) > payable
    session.exec(update(Market).where(*late).values(payable_at=payable))
    for backoff in session.exec(select(Backoff).where(Backoff.until > reached - TOLERANCE)):
        backoff.until -= reached - now
