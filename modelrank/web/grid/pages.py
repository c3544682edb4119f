"""Serves the price grid's pages and downloads."""

from dataclasses import replace
from datetime import date

import numpy as np
from fastapi.responses import HTMLResponse, StreamingResponse

from modelrank.feeds.exporting import find
from modelrank.grid import snapshots
from modelrank.grid.cells import CELLS, HORIZONS, TIMEFRAMES
from modelrank.grid.exports import EXPORTS, call_rows
from modelrank.grid.questions import cell_named, heading, question_record
from modelrank.grid.record import GridSelection
from modelrank.grid.report import calibration_report, curves, report
from modelrank.web.context import Context, DownloadContext, PageContext
from modelrank.web.downloads import download
from modelrank.web.grid import charts
from modelrank.web.grid.queries import Selected, computed, questions, record_of
from modelrank.web.pages import Nav, page, page_router
from modelrank.web.queries.paging import AfterId, RowId

router = page_router()
NAV = Nav("Grid", "/grid", order=20)
SLOTS_DRAWN = 16


def _page(
    context: Context, template: str, selection: GridSelection, **values: object
) -> HTMLResponse:
    shared = {"record": record_of(context), "horizons": HORIZONS, "timeframes": TIMEFRAMES}
    return page(context, f"grid/{template}.html", selection=selection, **shared, **values)


@router.get("/grid")
def overview(context: PageContext, selection: Selected) -> HTMLResponse:
    found = computed(context, report, selection)
    start = found.rules.bank if selection == GridSelection(epoch=selection.epoch) else 0.0
    banks = charts.bank_chart(computed(context, curves, selection), context.model_ids, start)
    drawn = {"banks": banks, "whole": bool(start), "council": charts.council_chart(found)}
    return _page(context, "overview", selection, report=found, **drawn)


@router.get("/grid/calibration")
def calibration(context: PageContext, selection: Selected) -> HTMLResponse:
    found = computed(context, calibration_report, selection)
    return _page(context, "calibration", selection, found=found, plot=charts.reliability_chart)


@router.get("/grid/calls")
def calls(
    context: PageContext,
    selection: Selected,
    cell: str = CELLS[0].name,
    after: AfterId = None,
) -> HTMLResponse:
    record = record_of(context)
    scored = record.scored
    coin = record.place_of(selection.instrument) or 0
    place = cell_named(cell)
    name = scored.instruments[coin] if scored.instruments else None
    shown = replace(selection, instrument=name)
    found = questions(context, shown, cell, after, SLOTS_DRAWN)
    ours = record.asked(shown) & (scored.cell == place)
    ours &= np.isin(scored.slot, [row.slot for row in found.rows])
    rows = list(call_rows(scored[ours], record.now))
    prices = record.prices.get(name or "")
    return _page(
        context,
        "calls",
        selection,
        coin=name,
        cell=CELLS[place],
        cells=CELLS,
        after=after,
        next=found.next,
        questions=list(map(heading, found.rows)),
        answers={(row["slot"], row["model"]): row for row in rows},
        models=list(dict.fromkeys(row["model"] for row in rows)),
        chart=prices and charts.price_chart(prices, rows, context.model_ids, record.now),
    )


@router.get("/grid/questions/{number}")
def question(context: PageContext, number: RowId, selection: Selected) -> HTMLResponse:
    record = record_of(context)
    found = question_record(context.session, record, context.members, number)
    return _page(context, "question", selection, question=found)


@router.get("/grid/history")
def history(context: PageContext, selection: Selected) -> HTMLResponse:
    return _page(
        context, "history", selection, days=snapshots.days(context.session), tables=EXPORTS
    )


@router.get("/grid/snapshots/{day}")
def snapshot(context: PageContext, day: date, selection: Selected) -> HTMLResponse:
    found = snapshots.read(context.session, day)
    return _page(context, "snapshot", selection, report=found, council=charts.council_chart(found))


@router.get("/downloads/grid/{table}.csv")
def table_download(context: DownloadContext, table: str, selection: Selected) -> StreamingResponse:
    wanted, record = find(table, EXPORTS), record_of(context)
    record.chosen(selection)  # a bad selection must be refused before the first byte is sent
    return download(f"grid-{table.lower()}", wanted.lines(record, selection))
