"""Finds the view of the leaderboard that a request asks for, and the reading of it to show.

A *view* covers all time, or one *window*, which is a period under one set of rules. A *reading* is
the board as computed at one moment, and a *snapshot* is a reading that the fleet stored. A *scan*
computes a new reading from the ledger, and keeps it in memory.

The latest snapshot is used for as long as nothing has changed. After a change, the site scans a
small ledger at once. It scans a large one in the background, and only if the fleet's next snapshot
is late or will not come. A reader of a large ledger thus waits only if there is no reading at all.
"""

import threading
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated

from fastapi import Depends, HTTPException, Query
from sqlmodel import Session, col, func, select

from modelrank.config.errors import ModelRankError, NotFound
from modelrank.config.logs import log
from modelrank.config.schedule import next_time
from modelrank.config.settings import Settings
from modelrank.fleet.catch_up.missed import offers
from modelrank.leaderboard import snapshots
from modelrank.leaderboard.answers import load_panels
from modelrank.leaderboard.board import Board, build_board, scope_of, span_of
from modelrank.leaderboard.detail import Json, detail_of
from modelrank.leaderboard.standings import Standing
from modelrank.leaderboard.versus import Versus, build_versus
from modelrank.ledger import windows
from modelrank.ledger.tables import Forecast
from modelrank.ledger.tables.snapshots import StoredSnapshot
from modelrank.web.context import Context, PageContext
from modelrank.web.queries.paging import PAGE, RowPage
from modelrank.web.queries.records import Filter

SMALL_FORECASTS = 50_000
GRACE = timedelta(minutes=15)
# The name of the lock under which a board is computed. Only one is computed at a time, since a
# million bets need a gigabyte of memory.
_SCANNING = "scanning"
AllTime = Annotated[bool, Query(description="Keep retired models and disabled strategies.")]


@dataclass(frozen=True)
class BoardChoice:
    """Which leaderboard to show, as chosen by `board --window N --all-time`.

    `window` numbers a period under one set of rules. If it is None, the board is of the current
    period, or with `all_time` of every period.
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

    @property
    def rows_behind(self) -> Filter:
        """The filter that lists the records which this board counts.

        It names the board's period (`window`), so that a link opens the same rows after a new
        period has begun.
        """
        return Filter(window=self.board.window, all_time=self.board.all_time)

    @property
    def slices(self) -> Json | None:
        return self.detail.get("slices") if self.detail else None

    def standing_of(self, model_id: int) -> Standing | None:
        return next((row for row in self.board.models if row.model_id == model_id), None)

    def detail_of(self, model_id: int) -> Json | None:
        return self.detail["models"].get(str(model_id)) if self.detail else None


def view_of(
    context: PageContext,
    window: Annotated[int | None, Query(description="Default: the window in force.")] = None,
    all_time: AllTime = False,
) -> BoardChoice:
    """Returns which board these parameters ask for. Naming the current period gives the default."""
    if window is None:
        return BoardChoice(None, all_time)
    windows.span_numbered(context.session, window)
    in_force = (
        not all_time and window == windows.span_at(context.session, context.ledger_time).number
    )
    return BoardChoice() if in_force else BoardChoice(window, all_time)


ChosenBoard = Annotated[BoardChoice, Depends(view_of)]


def view_for_model(context: Context, view: BoardChoice, model_id: int) -> BoardChoice:
    """Returns the board on which to show a model. A retired model is only on all-time boards."""
    return view if context.members[model_id].in_pool else replace(view, all_time=True)


def reading_of(context: Context, view: BoardChoice) -> Reading:
    """Returns the chosen board: up to date if that is quick, or else the newest already computed.

    If the newest is too old, a fresh one is computed in the background for later requests. On a
    large ledger the caller waits only if none has been computed, or if it is publishing.
    """
    known = [r for r in (_stored_reading(context, view), context.site.readings.get(view)) if r]
    for reading in known:
        if _is_current(context, reading) and reading.detail:
            return reading
    newest = max(known, key=lambda reading: reading.time, default=None)
    needs_scan = newest is not None and _needs_scan(context, newest)
    # Static pages are written once, so a board computed in the background would come too late.
    if newest is None or _is_small(context.session) or (needs_scan and context.publishing):
        with context.site.lock(_SCANNING):
            return _scan(context, context.session, view)
    if needs_scan and context.site.lock(_SCANNING).acquire(blocking=False):
        threading.Thread(target=_scan_in_background, args=(context, view), daemon=True).start()
    return newest


def any_reading_of(context: Context, view: BoardChoice) -> Reading:
    """Returns the chosen board. On a large ledger, any already computed will do, however old."""
    if _is_small(context.session):
        return reading_of(context, view)
    known = context.site.readings.get(view) or _stored_reading(context, view)
    return known or reading_of(context, view)


def _is_current(context: Context, reading: Reading) -> bool:
    """Returns whether a board that was computed earlier can still be shown as today's.

    Time alone changes a live board: a market that was decided early is scored only once its
    closing time has passed. So a board also expires when its scheduled refresh is overdue.
    """
    is_live = context.replay_time is None
    if is_live and is_overdue(reading.time, context.settings, context.now):
        return False
    return reading.mark == context.mark


def _scan(context: Context, session: Session, view: BoardChoice) -> Reading:
    """Computes the chosen board and keeps it in memory, unless another request has just done so."""
    own: Reading | None = context.site.readings.get(view)
    if own is None or not _is_current(context, own):
        settings, now = context.settings, context.now
        scope = scope_of(session, settings, now, window=view.window, all_time=view.all_time)
        mark = snapshots.mark(session, settings, now)
        own = context.site.readings[view] = Reading(now, mark, build_board(scope), detail_of(scope))
    return own


def _scan_in_background(context: Context, view: BoardChoice) -> None:
    """Computes the board in a session of its own, then releases the lock that `reading_of` took."""
    try:
        with context.site.ledger.read() as session:
            _scan(context, session, view)
    except Exception as error:
        log.error("The site could not refresh its board.", exc_info=error)
    finally:
        context.site.lock(_SCANNING).release()


def _needs_scan(context: Context, newest: Reading) -> bool:
    """Returns whether the site must compute the board itself, and not wait for a stored one."""
    late = is_overdue(newest.time, context.settings, context.now)
    return late or context.replay_time is not None or not newest.detail


def _is_small(session: Session) -> bool:
    return (session.exec(select(func.max(Forecast.id))).one() or 0) <= SMALL_FORECASTS


def is_overdue(time: datetime, settings: Settings, now: datetime) -> bool:
    """Returns whether the board's scheduled refresh after `time` is more than `GRACE` late."""
    return now > next_time(settings.leaderboard.schedule, "leaderboard", time) + GRACE


def _stored_reading(context: Context, view: BoardChoice) -> Reading | None:
    """Returns the latest stored copy of the chosen board, or None if there is none.

    For a past period (`view.window`), that is the last copy stored before the period ended.
    """
    if view.window and view.all_time:
        return None
    span = span_of(context.session, context.now, view.window, all_time=view.all_time)
    within = [col(StoredSnapshot.time) < span.end] if span.end and view.window else []
    time = context.session.exec(select(func.max(StoredSnapshot.time)).where(*within)).one()

    def read() -> Reading | None:
        snapshot = snapshots.at(context.session, snapshots.address_of(time)) if time else None
        return of_snapshot(snapshot, all_time=view.all_time) if snapshot else None

    reading = context.cached(("snapshot", view), time, read)
    return reading if reading and view.window in (None, reading.board.window) else None


def of_snapshot(snapshot: snapshots.Snapshot, *, all_time: bool) -> Reading:
    key = "all_time" if all_time else "window"
    detail = snapshot.detail[key] if snapshot.detail else None
    return Reading(snapshot.time, snapshot.mark, snapshot.boards[key], detail, snapshot.address)


def snapshot_at(context: Context, address: str) -> snapshots.Snapshot:
    found = snapshots.at(context.session, address)
    if found is None:
        raise NotFound(f'There is no snapshot "{address}".')
    return found


def snapshot_list(
    context: Context, number: int, limit: int = PAGE
) -> RowPage[snapshots.SnapshotListing]:
    """Returns the page of snapshots that has this number, counting from the newest."""
    found = snapshots.page(context.session, limit + 1, (number - 1) * limit)
    return RowPage(found[:limit], number + 1 if len(found) > limit else None)


def last_snapshot_of(context: Context, board: Board) -> snapshots.SnapshotListing | None:
    """Returns the latest stored copy (snapshot) of a board of the same period, if there is one.

    A snapshot holds the board of one period (`window`) and that of all time. No snapshot holds a
    board with both `window` and `all_time` set.
    """
    if board.window and board.all_time:
        return None
    if board.replay and not board.all_time:
        # A replay's periods are dated by its own clock and its snapshots by the real one, so the
        # times cannot be compared. It has few snapshots, and they are searched instead.
        wanted = board.window, board.window_end
        entries = snapshots.page(context.session, PAGE)
        return next((x for x in entries if (x.window, x.window_end) == wanted), None)
    for entry in snapshots.page(context.session, 1, before=board.window_end):
        if board.all_time or entry.window == board.window:
            return entry
    return None


def catch_up_offers(context: Context, view: BoardChoice, reading: Reading) -> list[str]:
    """Returns advice to run `catch-up` for each entrant that cannot yet be compared with the rest.

    That command has an entrant answer the stored questions that it missed. Only the operator sees
    the advice, on the current board. Finding it reads all those questions, so it is cached until
    the board or the entrants change.
    """
    if context.public or view != BoardChoice():
        return []
    board, settings = reading.board, context.settings
    pick = board.pick
    compared = [x.model for x in board.candidates if pick and x.model not in pick.not_compared]
    find = partial(offers, context.session, settings, context.now, but=compared)
    return list(context.cached("offers", (reading.mark, settings.pool), find).values())


def versus_of(context: Context, view: BoardChoice, a: str, b: str) -> Versus:
    """Returns the comparison of the models named `a` and `b` on the questions that both answered.

    The answers are loaded once for all pairs, and again when the ledger has changed.
    """
    session, settings = context.session, context.settings
    panels = context.cached("panels", context.mark, lambda: load_panels(session, settings.pool))
    try:
        return build_versus(session, panels, settings, context.now, (a, b), **vars(view))
    except NotFound:
        raise
    except ModelRankError as error:
        raise HTTPException(422, str(error)) from None
