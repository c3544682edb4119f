"""Serves the CSV downloads, and the page that lists them with the API's routes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fastapi import HTTPException
from fastapi.responses import HTMLResponse, StreamingResponse

from modelrank.feeds.exporting import csv_lines, find
from modelrank.leaderboard import exports
from modelrank.leaderboard.detail import Json
from modelrank.leaderboard.selection import Selection
from modelrank.web.context import Context, DownloadContext, PageContext
from modelrank.web.downloads import download
from modelrank.web.pages import Nav, page, page_router
from modelrank.web.queries import boards
from modelrank.web.queries.boards import ChosenBoard
from modelrank.web.queries.records import LISTINGS, Asked, ListKind

router = page_router()
NAV = Nav(
    "Data", "/data", order=50, also=("/docs",), about="Every table as a download, and the JSON API."
)


@router.get("/data")
@router.get("/docs")
def data_page(context: PageContext) -> HTMLResponse:
    paths = context.request.app.openapi()["paths"]
    routes = {path: found["get"] for path, found in paths.items() if path.startswith("/api/")}
    return page(context, "data.html", tables=exports.EXPORTS, routes=routes)


@router.get("/downloads/leaderboard.csv")
def board_download(context: PageContext, view: ChosenBoard) -> StreamingResponse:
    board = boards.reading_of(context, view).board.as_json()
    view_names = ("generated_at", "window", "window_start", "window_end", "all_time")
    rows = [_flat(row) | {name: board[name] for name in view_names} for row in board["models"]]
    columns = dict.fromkeys(["model", *(name for row in rows for name in row)])
    return download("leaderboard", csv_lines(list(columns), rows))


def _flat(row: Json) -> Json:
    """Flattens a board's row for CSV, turning each interval or range of ranks into two columns."""
    flat = {}
    for name, value in row.items():
        if name == "rank_range":
            flat["best_rank"], flat["worst_rank"] = value
        elif name != "intervals":
            flat[name] = value
        if name in row["intervals"]:
            flat[f"{name}_low"], flat[f"{name}_high"] = row["intervals"][name]
    return flat


@router.get("/downloads/{table}.csv")
def table_download(context: DownloadContext, table: str, asked: Asked) -> StreamingResponse:
    wanted = find(table, exports.EXPORTS)
    columns = list(wanted.columns)
    if not asked.query:
        source = exports.source_of(context.session, context.now, context.settings.pool)
        # `publish` cuts off a download at its own size limit, so it asks for no shortened file.
        source = replace(source, whole=context.publishing, on_site=True)
        rows = wanted.rows(source)
    elif listing := LISTINGS.get(table.lower()):
        selection = listing.select(context.session, context.members, context.now, asked)
        rows = _selected(context, listing, selection, columns)
        columns = list(dict.fromkeys([*columns, *listing.added]))
    else:
        raise HTTPException(422, f"Only these tables take a filter: {', '.join(LISTINGS)}.")
    return download(table.lower(), csv_lines(columns, rows))


def _selected(
    context: Context, listing: ListKind[Any], selection: Selection, columns: list[str]
) -> Iterator[Json]:
    stored = [name for name in columns if name in listing.table.model_fields]
    for row, contributions in listing.every_row(context.session, selection):
        model = context.label_of(row.model_id)
        yield {name: getattr(row, name) for name in stored} | {"model": model} | contributions
