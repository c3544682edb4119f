"""Serves the leaderboard and its history as JSON."""

from dataclasses import replace

from fastapi import Response

from modelrank.leaderboard import snapshots
from modelrank.leaderboard.board import Board
from modelrank.leaderboard.slices import Slices
from modelrank.leaderboard.versus import Versus
from modelrank.ledger import windows
from modelrank.web import schemas
from modelrank.web.api import Limit, api_router, continued
from modelrank.web.context import PageContext
from modelrank.web.links import PathId
from modelrank.web.queries import boards, records
from modelrank.web.queries.boards import AllTime, ChosenBoard
from modelrank.web.queries.paging import PAGE, PageNumber
from modelrank.web.readings import of_snapshot
from modelrank.web.schemas import Page, paged, reply

router = api_router()
PUBLISH = ["/api/leaderboard", "/api/slices"]


@router.get("/leaderboard", response_model=Board)
def leaderboard(context: PageContext, view: ChosenBoard) -> Response:
    """Returns the board, in the shape of `modelrank board --json`."""
    return reply(context.reading(view).board.as_json())


@router.get("/slices", response_model=Slices)
def slices(context: PageContext, view: ChosenBoard) -> Response:
    """Returns each model's skill on panels, split by subject and by horizon, naming no leader."""
    return reply(boards.slices_of(context.reading(view)) or Slices([], []))


@router.get("/versus", response_model=Versus)
def versus(context: PageContext, a: str, b: str, view: ChosenBoard) -> Response:
    """Compares two models on the questions that both answered, like `modelrank versus --json`."""
    return reply(boards.versus_of(context, view, a, b))


@router.get("/models/{name:path}", response_model=schemas.ModelRecord)
def model(context: PageContext, name: PathId, view: ChosenBoard) -> Response:
    """Returns a model's row, profit over time, reliability and results by strategy."""
    model_id = records.model_named(context.members, name)
    retired = not context.members[model_id].in_pool
    reading = context.reading(replace(view, all_time=view.all_time or retired))
    return reply(
        {
            "generated_at": reading.board.generated_at,
            "standing": boards.standing_of(reading, model_id),
            "detail": boards.detail_of(reading, model_id),
        }
    )


@router.get("/windows", response_model=Page[schemas.Window])
def window_list(context: PageContext) -> Response:
    """Returns every window, oldest first."""
    return paged(map(schemas.Window.of, windows.spans(context.session)))


@router.get("/snapshots", response_model=Page[schemas.Snapshot])
def snapshot_list(context: PageContext, page: PageNumber = 1, limit: Limit = PAGE) -> Response:
    """Returns the stored readings of the board, newest first."""
    found = snapshots.page(context.session, limit + 1, (page - 1) * limit)
    following = continued(context, page=page + 1 if len(found) > limit else None)
    return paged(map(schemas.Snapshot.of, found[:limit]), following)


@router.get("/snapshots/{address}", response_model=Board)
def snapshot(context: PageContext, address: str, all_time: AllTime = False) -> Response:
    """Returns the board as it stood in one stored snapshot, which never changes."""
    return reply(
        of_snapshot(boards.snapshot_at(context, address), all_time=all_time).board.as_json()
    )
