"""Finds the view of the leaderboard that a request asks for, and the parts of it that pages show.

A *view* is a choice of window or of all time. A *reading* is the board as computed at one moment,
and a *snapshot* is a stored reading.
"""

from typing import Annotated

from fastapi import Depends, HTTPException, Query

from modelrank.config.errors import ModelRankError, NotFound
from modelrank.fleet.catch_up.missed import offers
from modelrank.leaderboard import snapshots
from modelrank.leaderboard.answers import load_panels
from modelrank.leaderboard.board import Board
from modelrank.leaderboard.detail import Json
from modelrank.leaderboard.standings import Standing
from modelrank.leaderboard.versus import Versus, build_versus
from modelrank.ledger import windows
from modelrank.web.context import Context, PageContext
from modelrank.web.queries.filters import Filter
from modelrank.web.queries.paging import PAGE
from modelrank.web.readings import BoardChoice, Reading

AllTime = Annotated[bool, Query(description="Keep retired models and disabled strategies.")]


def view_of(context: Context, window: int | None, all_time: bool) -> BoardChoice:
    """Returns the view for these parameters. Naming the current window gives the default view."""
    if window is None:
        return BoardChoice(None, all_time)
    windows.span_numbered(context.session, window)
    in_force = (
        not all_time and window == windows.span_at(context.session, context.ledger_time).number
    )
    return BoardChoice() if in_force else BoardChoice(window, all_time)


def _asked(
    context: PageContext,
    window: Annotated[int | None, Query(description="Default: the window in force.")] = None,
    all_time: AllTime = False,
) -> BoardChoice:
    return view_of(context, window, all_time)


ChosenBoard = Annotated[BoardChoice, Depends(_asked)]


def rows_behind(board: Board) -> Filter:
    """Returns the filter that lists the records which this board counts.

    The filter names the window, so that a link opens the same rows after a new window has begun.
    """
    return Filter(window=board.window, all_time=board.all_time)


def snapshot_at(context: Context, address: str) -> snapshots.Snapshot:
    found = snapshots.at(context.session, address)
    if found is None:
        raise NotFound(f'There is no snapshot "{address}".')
    return found


def last_snapshot_of(context: Context, board: Board) -> snapshots.SnapshotListing | None:
    """Returns the latest snapshot that holds the same view as this board, if there is one.

    A snapshot holds two views: one window, and all time. None holds a window with `all_time` set.
    """
    if board.window and board.all_time:
        return None
    if board.replay and not board.all_time:
        # A replay's windows are dated by its own clock, and its few snapshots by the real one.
        wanted = board.window, board.window_end
        entries = snapshots.page(context.session, PAGE)
        return next((x for x in entries if (x.window, x.window_end) == wanted), None)
    for entry in snapshots.page(context.session, 1, before=board.window_end):
        if board.all_time or entry.window == board.window:
            return entry
    return None


def standing_of(reading: Reading, model_id: int) -> Standing | None:
    return next((row for row in reading.board.models if row.model_id == model_id), None)


def slices_of(reading: Reading) -> Json | None:
    return reading.detail.get("slices") if reading.detail else None


def catch_up_offers(context: Context, view: BoardChoice, reading: Reading) -> list[str]:
    """Returns an offer of `catch-up` for each entrant that the pick does not compare yet.

    Only the operator sees them, on the board in force. Finding them reads every panel, so they are
    kept until the reading or the pool changes.
    """
    if context.public or view != BoardChoice():
        return []
    board, settings = reading.board, context.settings
    state = reading.mark, settings.pool
    found: list[str]
    found_in, found = context.site.cache.get("offers", (None, []))
    if found_in != state:
        pick = board.pick
        compared = [x.model for x in board.candidates if pick and x.model not in pick.not_compared]
        found = list(offers(context.session, settings, context.now, but=compared).values())
        context.site.cache["offers"] = state, found
    return found


def versus_of(context: Context, view: BoardChoice, a: str, b: str) -> Versus:
    """Returns the comparison of the models named `a` and `b` on the questions that both answered.

    The answers are loaded once for all pairs, and again when the ledger has changed.
    """
    mark, panels = context.site.cache.get("panels", (None, None))
    if mark != context.mark:
        panels = load_panels(context.session, context.settings.pool)
        context.site.cache["panels"] = context.mark, panels
    try:
        return build_versus(
            *(context.session, panels, context.settings, context.now, (a, b)),
            window=view.window,
            all_time=view.all_time,
        )
    except NotFound:
        raise
    except ModelRankError as error:
        raise HTTPException(422, str(error)) from None


def detail_of(reading: Reading, model_id: int) -> Json | None:
    return reading.detail["models"].get(str(model_id)) if reading.detail else None
