"""Chooses which reading of the leaderboard a page shows.

A *reading* is the board as computed at one moment, and a *snapshot* is a reading that the fleet
stored. A *scan* computes a new reading from the ledger, and keeps it in memory.

The latest snapshot is used for as long as nothing has changed. After a change, the site scans a
small ledger at once. It scans a large one in the background, and only if the fleet's next snapshot
is late or will not come. A reader of a large ledger thus waits only if there is no reading at all.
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
    """A view of the leaderboard, as chosen by `board --window N --all-time`.

    If `window` is None, the view is of the current window, or with `all_time` of every window.
    """

    window: int | None = None
    all_time: bool = False

    @property
    def query(self) -> dict[str, object]:
        return {"window": self.window, "all_time": "true" if self.all_time else None}


@dataclass(frozen=True)
class Reading:
    """The leaderboard as computed at `time`, when the ledger's digest was `mark`.

    `detail` holds further figures, such as each model's curves, and only a recent reading has it.
    `address` identifies the stored snapshot that the reading came from, if any.
    """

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
    """Returns whether the board's scheduled refresh after `time` is more than `GRACE` late."""
    return now > next_time(settings.leaderboard.schedule, "leaderboard", time) + GRACE


@dataclass
class Readings:
    """A cache of the latest readings of each view: the site's own, and those from snapshots."""

    _own: dict[BoardChoice, Reading] = field(default_factory=dict)
    _stored: dict[BoardChoice, Reading] = field(default_factory=dict)
    # Only one reading is computed at a time, since a million bets need a gigabyte of memory.
    _working: threading.Lock = field(default_factory=threading.Lock)

    def best(self, context: "Context", view: BoardChoice) -> Reading:
        """Returns an up-to-date reading of the view if that is quick, or else the newest known.

        If the newest is too old, a fresh one is computed in the background for later requests. The
        caller waits for a large ledger only if no reading exists, or if it is publishing.
        """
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
        """Returns a reading like `best`, but on a large ledger takes a known one however old."""
        if _is_small(context.session):
            return self.best(context, view)
        return self._own.get(view) or self._snapshot(context, view) or self.best(context, view)

    def _catch_up(self, context: "Context", view: BoardChoice) -> None:
        """Computes a fresh reading in the background, then releases the lock that `best` took."""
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
        """Returns the latest stored reading of this view, or None if no snapshot shows it.

        For a past window, that is the last snapshot taken before the window ended.
        """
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
    """Returns whether the site must compute the board itself, and not wait for a new snapshot."""
    late = is_overdue(newest.time, context.settings, context.now)
    return late or context.replay_time is not None or not newest.detail


def _is_small(session: Session) -> bool:
    return (session.exec(select(func.max(Forecast.id))).one() or 0) <= SMALL_FORECASTS


def _take(session: Session, settings: Settings, now: datetime, view: BoardChoice) -> Reading:
    scope = scope_of(session, settings, now, window=view.window, all_time=view.all_time)
    return Reading(
        now, snapshots.mark(session, settings, now), build_board(scope), detail_of(scope)
    )
