"""The view of the board that a request asks for."""

from typing import Annotated

from fastapi import Depends, Query

from modelrank.config.errors import NotFound
from modelrank.leaderboard import snapshots
from modelrank.leaderboard.detail import Json
from modelrank.ledger import windows
from modelrank.web.context import Context, PageContext
from modelrank.web.readings import BoardChoice, Reading

AllTime = Annotated[bool, Query(description="Keep retired models and disabled strategies.")]
MAX_PAGE = 10**6


def view_of(context: Context, window: int | None, all_time: bool) -> BoardChoice:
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


def snapshot_at(context: Context, address: str) -> snapshots.Snapshot:
    found = snapshots.at(context.session, address)
    if found is None:
        raise NotFound(f'There is no snapshot "{address}".')
    return found


def standing_of(reading: Reading, model_id: int) -> Json | None:
    return next((row for row in reading.board["models"] if row["model_id"] == model_id), None)


def detail_of(reading: Reading, model_id: int) -> Json | None:
    return reading.detail["models"].get(str(model_id)) if reading.detail else None
