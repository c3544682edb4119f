"""Each model's page."""

from dataclasses import replace

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from modelrank.leaderboard.board import span_of
from modelrank.web import board_charts
from modelrank.web.context import PageContext
from modelrank.web.links import PathId
from modelrank.web.pages import page
from modelrank.web.queries import boards, records
from modelrank.web.queries.boards import ChosenBoard
from modelrank.web.queries.records import WAKEUPS, Whose

router = APIRouter(include_in_schema=False)
ROWS_LISTED = 10


@router.get("/models/{name:path}")
def model_page(context: PageContext, name: PathId, view: ChosenBoard) -> HTMLResponse:
    model_id = records.model_named(context, name)
    if not context.members[model_id].in_pool:
        view = replace(view, all_time=True)
    reading = context.reading(view)
    detail = boards.detail_of(reading, model_id)
    span = span_of(context.session, context.now, view.window, all_time=view.all_time)
    mine = Whose(model_id, since=span.start, until=span.end)
    wakeups = records.listed(context.session, WAKEUPS, mine, limit=ROWS_LISTED)
    return page(
        context,
        "model.html",
        model_id=model_id,
        member=context.members[model_id],
        view=view,
        reading=reading,
        board=reading.board,
        row=boards.standing_of(reading, model_id),
        detail=detail,
        curve=detail and board_charts.profit_over_time(detail["curve"], model_id),
        reliability=detail and board_charts.reliability(detail["reliability"], model_id),
        wakeups=wakeups,
        subjects=records.subjects_of(context.session, wakeups.rows),
    )
