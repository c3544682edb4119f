"""The view of the board that a request asks for."""

from typing import Annotated

from fastapi import Depends, HTTPException, Query

from modelrank.config.errors import ModelRankError
from modelrank.leaderboard import snapshots
from modelrank.leaderboard.detail import Json
from modelrank.ledger import windows
from modelrank.web.readings import Reading, View
from modelrank.web.visit import Visit, Visiting

AllTime = Annotated[bool, Query(description="Keep retired models and disabled strategies.")]
MAX_PAGE = 10**6


def view_of(visit: Visit, window: int | None, all_time: bool) -> View:
    if window is None:
        return View(None, all_time)
    try:
        windows.span_numbered(visit.session, window)
    except ModelRankError as error:
        raise HTTPException(404, str(error)) from None
    in_force = not all_time and window == windows.span_at(visit.session, visit.ledger_time).number
    return View() if in_force else View(window, all_time)


def _asked(
    visit: Visiting,
    window: Annotated[int | None, Query(description="Default: the window in force.")] = None,
    all_time: AllTime = False,
) -> View:
    return view_of(visit, window, all_time)


Viewing = Annotated[View, Depends(_asked)]


def snapshot_at(visit: Visit, address: str) -> snapshots.Snapshot:
    found = snapshots.at(visit.session, address)
    if found is None:
        raise HTTPException(404, f'There is no snapshot "{address}".')
    return found


def standing_of(reading: Reading, model_id: int) -> Json | None:
    return next((row for row in reading.board["models"] if row["model_id"] == model_id), None)


def detail_of(reading: Reading, model_id: int) -> Json | None:
    return reading.detail["models"].get(str(model_id)) if reading.detail else None
