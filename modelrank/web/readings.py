"""Which reading of the board a page shows.

The fleet's latest snapshot serves for as long as nothing has changed. After a change the site works
the board out itself, in memory: at once on a small ledger, and on a large one in the background,
if the fleet is late or absent. So no reader waits on a long record that has any reading at all.
"""

import threading
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from sqlmodel import Session, col, func, select

from modelrank.config.logs import log
from modelrank.config.schedule import next_time
from modelrank.config.settings import Settings
from modelrank.leaderboard import snapshots
from modelrank.leaderboard.board import Board, build_board, scope_of, span_of
from modelrank.leaderboard.detail import Json, detail_of
from modelrank.ledger.tables import Forecast
from modelrank.ledger.tables.snapshots import StoredSnapshot

if TYPE_CHECKING:
    from modelrank.web.context import Context

SMALL_FORECASTS = 50_000
GRACE = timedelta(minutes=15)


@dataclass(frozen=True)
class BoardChoice:
    """As `board --window N --all-time`. No window is the one in force, or all of them."""

    window: int | None = None
    all_time: bool = False

    @property
    def query(self) -> dict[str, object]:
        return {"window": self.window, "all_time": "true" if self.all_time else None}


@dataclass(frozen=True)
class Reading:
    """`address` is that of its snapshot, if it is one. Only a recent reading has `detail`."""

    time: datetime
    mark: str
    board: Board
    detail: Json | None
    address: str | None = None


def of_snapshot(snapshot: snapshots.Snapshot, *, all_time: bool) -> Reading:
    key = "all_time" if all_time else "window"
    detail = snapshot.detail[key] if snapshot.detail else None
    return Reading(snapshot.time, snapshot.mark, snapshot.boards[key], detail, snapshot.address)


def is_overdue(time: datetime, settings: Settings, now: datetime) -> bool:
    """Whether the refresh that should have followed `time` is clearly late."""
    return now > next_time(settings.leaderboard.schedule, "leaderboard", time) + GRACE


@dataclass
class Readings:
    _own: dict[BoardChoice, Reading] = field(default_factory=dict)
    _stored: dict[BoardChoice, Reading] = field(default_factory=dict)
    # One at a time, since a reading of a million bets needs a gigabyte.
    _working: threading.Lock = field(default_factory=threading.Lock)

    def best(self, context: "Context", view: BoardChoice) -> Reading:
        known = [r for r in (self._snapshot(context, view), self._own.get(view)) if r]
        for reading in known:
            if reading.mark == context.mark and reading.detail:
                return reading
        newest = max(known, key=lambda reading: reading.time, default=None)
        needs_scan = newest is not None and _needs_scan(context, newest)
        # A publication is written once, so it cannot wait for a scan in the background.
        if newest is None or _is_small(context.session) or (needs_scan and context.publishing):
            with self._working:
                own = self._own.get(view)
                if own is None or own.mark != context.mark:
                    own = self._own[view] = _take(
                        context.session, context.settings, context.now, view
                    )
                return own
        if needs_scan and self._working.acquire(False):
            threading.Thread(target=self._catch_up, args=(context, view), daemon=True).start()
        return newest

    def at_hand(self, context: "Context", view: BoardChoice) -> Reading:
        """As `best`, but on a large ledger any reading will do, so that no scan is begun."""
        if _is_small(context.session):
            return self.best(context, view)
        return self._own.get(view) or self._snapshot(context, view) or self.best(context, view)

    def _catch_up(self, context: "Context", view: BoardChoice) -> None:
        try:
            if (own := self._own.get(view)) and own.mark == context.mark:
                return  # another scan ended while this context was being served
            with context.site.ledger.read() as session:
                self._own[view] = _take(session, context.settings, context.now, view)
        except Exception as error:
            log.error("The site could not refresh its board.", exc_info=error)
        finally:
            self._working.release()

    def _snapshot(self, context: "Context", view: BoardChoice) -> Reading | None:
        """The latest that shows this view: for a past window, the last one taken in it."""
        if view.window and view.all_time:
            return None
        span = span_of(context.session, context.now, view.window, all_time=view.all_time)
        within = [col(StoredSnapshot.time) < span.end] if span.end and view.window else []
        time = context.session.exec(select(func.max(StoredSnapshot.time)).where(*within)).one()
        if time is None:
            return None
        reading = self._stored.get(view)
        if reading is None or reading.time != time:
            snapshot = snapshots.at(context.session, snapshots.address_of(time))
            if snapshot is None:
                return None
            reading = self._stored[view] = of_snapshot(snapshot, all_time=view.all_time)
        return reading if view.window in (None, reading.board.window) else None


def _needs_scan(context: "Context", newest: Reading) -> bool:
    """Whether the site must work the board out itself, and not wait for the fleet's snapshot."""
    late = is_overdue(newest.time, context.settings, context.now)
    return late or context.replay_time is not None or not newest.detail


def _is_small(session: Session) -> bool:
    return (session.exec(select(func.max(Forecast.id))).one() or 0) <= SMALL_FORECASTS


def _take(session: Session, settings: Settings, now: datetime, view: BoardChoice) -> Reading:
    scope = scope_of(session, settings, now, window=view.window, all_time=view.all_time)
    return Reading(
        now, snapshots.mark(session, settings, now), build_board(scope), detail_of(scope)
    )
