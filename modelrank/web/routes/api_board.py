"""The board and its history as JSON."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query, Response

from modelrank.leaderboard import snapshots
from modelrank.leaderboard.board import Board
from modelrank.ledger import windows
from modelrank.web import shapes
from modelrank.web.api import Limit, api_router, continued
from modelrank.web.links import PathId
from modelrank.web.queries import boards, records
from modelrank.web.queries.boards import MAX_PAGE, AllTime, Viewing
from modelrank.web.queries.paging import PAGE
from modelrank.web.readings import of_snapshot
from modelrank.web.shapes import Page, paged, reply
from modelrank.web.visit import Visiting

router = api_router()
PUBLISH = ["/api/leaderboard"]


@router.get("/leaderboard", response_model=Board)
def leaderboard(visit: Visiting, view: Viewing) -> Response:
    """The board, in the shape of `modelrank board --json`."""
    return reply(visit.reading(view).board)


@router.get("/models/{name:path}", response_model=shapes.ModelRecord)
def model(visit: Visiting, name: PathId, view: Viewing) -> Response:
    """A model's row, profit over time, reliability and results by strategy."""
    model_id = records.model_named(visit, name)
    retired = not visit.members[model_id].in_pool
    reading = visit.reading(replace(view, all_time=view.all_time or retired))
    return reply(
        {
            "generated_at": reading.board["generated_at"],
            "standing": boards.standing_of(reading, model_id),
            "detail": boards.detail_of(reading, model_id),
        }
    )


@router.get("/windows", response_model=Page[shapes.Window])
def window_list(visit: Visiting) -> Response:
    """Every window, oldest first."""
    return paged(map(shapes.Window.of, windows.spans(visit.session)), None)


@router.get("/snapshots", response_model=Page[shapes.Snapshot])
def snapshot_list(
    visit: Visiting, page: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1, limit: Limit = PAGE
) -> Response:
    """The stored readings of the board, newest first."""
    found = snapshots.page(visit.session, limit + 1, (page - 1) * limit)
    following = continued(visit, page=page + 1 if len(found) > limit else None)
    return paged(map(shapes.Snapshot.of, found[:limit]), following)


@router.get("/snapshots/{address}", response_model=Board)
def snapshot(visit: Visiting, address: str, all_time: AllTime = False) -> Response:
    """The board as it stood. It never changes."""
    return reply(of_snapshot(boards.snapshot_at(visit, address), all_time=all_time).board)
