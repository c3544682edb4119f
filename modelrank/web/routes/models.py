"""Serves the list of models, and each model's page with its results in all three benchmarks."""

from typing import Any

from fastapi.responses import HTMLResponse

from modelrank.grid.record import GridSelection
from modelrank.grid.report import report
from modelrank.web import board_charts
from modelrank.web.arena import queries as arena
from modelrank.web.context import Context, PageContext
from modelrank.web.grid import queries as grid
from modelrank.web.links import PathId
from modelrank.web.pages import Nav, page, page_router
from modelrank.web.queries import boards, notices, records
from modelrank.web.queries.boards import BoardChoice, ChosenBoard

router = page_router()
NAV = Nav("Models", "/models", order=12)
ROWS_LISTED = 10


@router.get("/models")
def model_list(context: PageContext) -> HTMLResponse:
    view = BoardChoice(all_time=True)
    reading = boards.reading_of(context, view)
    return page(
        context,
        "models.html",
        on_board={row.model_id: row for row in reading.board.models},
        on_panels={row.model_id: row for row in reading.board.candidates},
        behind=reading.rows_behind,
        corrections=notices.corrections_of(context, notices.selection_of(context, view)),
        arena_changes=arena.changes_of(context),
        on_grid=_on_grid(context),
        in_arena=_in_arena(context),
    )


@router.get("/models/{name:path}")
def model_page(context: PageContext, name: PathId, view: ChosenBoard) -> HTMLResponse:
    model_id = records.model_named(context.members, name)
    view = boards.view_for_model(context, view, model_id)
    reading = boards.reading_of(context, view)
    detail = reading.detail_of(model_id)
    own = notices.selection_of(context, view, model_id)
    wakeups = records.WAKEUPS.page(context.session, own, limit=ROWS_LISTED)
    on_panels = reading.board.forecasters.models
    return page(
        context,
        "model.html",
        model_id=model_id,
        member=context.members[model_id],
        view=view,
        reading=reading,
        board=reading.board,
        behind=reading.rows_behind.but(model=name),
        corrections=notices.corrections_of(context, own, panels_too=True),
        row=reading.standing_of(model_id),
        on_panels=next((row for row in on_panels if row.model_id == model_id), None),
        on_grid=_on_grid(context).get(name),
        in_arena=_in_arena(context).get(name),
        arena_changes=arena.changes_of(context, model_id=model_id),
        detail=detail,
        curve=detail and board_charts.profit_over_time(detail["curve"], model_id),
        reliability=detail and board_charts.reliability(detail["reliability"], model_id),
        wakeups=wakeups,
        summaries=records.summaries_of(context.session, wakeups.rows),
    )


def _on_grid(context: Context) -> dict[str, Any]:
    if not len(grid.record_of(context).scored):
        return {}
    return {row.model: row for row in grid.computed(context, report, GridSelection()).models}


def _in_arena(context: Context) -> dict[str, Any]:
    return {row.model: row for row in arena.board_of(context, None).models}
