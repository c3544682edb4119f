"""Serves the catalyst arena's pages and downloads."""

from typing import Literal

from fastapi.responses import HTMLResponse, StreamingResponse

from modelrank.arena import exports
from modelrank.feeds.exporting import find
from modelrank.web.arena import charts, queries
from modelrank.web.arena.queries import OfType
from modelrank.web.context import DownloadContext, PageContext
from modelrank.web.downloads import download
from modelrank.web.pages import Nav, page, page_router
from modelrank.web.queries.paging import PAGE, RowId

router = page_router()
NAV = Nav("Arena", "/arena", order=25)
SHOWN = 8


@router.get("/arena")
def board(context: PageContext, kind: OfType = None) -> HTMLResponse:
    results, found = queries.results_of(context, kind), queries.board_of(context, kind)
    coming = [result for result in results if result.status == "upcoming"][: SHOWN // 2]
    past = [result for result in results if result.status not in ("upcoming", "cancelled")]
    return page(
        context,
        "arena/board.html",
        board=found,
        kind=kind,
        changes=queries.changes_of(context, kind),
        kinds=sorted({result.type.partition("/")[0] for result in queries.results_of(context)}),
        results=(past + coming)[::-1][:SHOWN],
        leads=charts.leads(found),
        confidence=charts.confidence_chart(found),
        tables=exports.EXPORTS,
    )


@router.get("/arena/events")
def event_list(context: PageContext, kind: OfType = None, after: str | None = None) -> HTMLResponse:
    found = queries.latest(context, kind, after, PAGE)
    return page(context, "arena/events.html", found=found, kind=kind, after=after)


@router.get("/arena/events/{name}")
def event(context: PageContext, name: str) -> HTMLResponse:
    result = queries.result_of(context, name)
    return page(
        context,
        "arena/event.html",
        result=result,
        plots=[charts.field_plot(result, place) for place in range(len(result.fields))],
    )


@router.get("/arena/predictions/{number}")
def prediction(
    context: PageContext,
    number: RowId,
    tab: Literal["rationale", "scoring", "searches", "prompt"] | None = None,
) -> HTMLResponse:
    result, found = queries.transcript_of(context, number)
    return page(context, "arena/prediction.html", result=result, found=found, tab=tab)


@router.get("/downloads/arena/{table}.csv")
def table_download(context: DownloadContext, table: str, kind: OfType = None) -> StreamingResponse:
    lines = find(table, exports.EXPORTS).lines(queries.results_of(context, kind))
    return download(f"arena-{table.lower()}", lines)
