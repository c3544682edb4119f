"""The price grid's pages and downloads."""

from datetime import date
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Path, Query
from fastapi.responses import HTMLResponse, StreamingResponse

from modelrank.feeds.csv_out import csv_lines
from modelrank.grid import snapshots
from modelrank.grid.cells import CELLS, HORIZONS, TIMEFRAMES
from modelrank.grid.exports import TABLES, call_rows, table_named
from modelrank.grid.questions import cell_named, heading, question_record
from modelrank.grid.record import View
from modelrank.grid.report import calibration_report, curves, report
from modelrank.web import grid_charts as charts
from modelrank.web.pages import page
from modelrank.web.queries.grid import Viewing, or_404, questions, record_of, worked_out
from modelrank.web.queries.paging import MAX_ID
from modelrank.web.routes import Nav
from modelrank.web.routes.data import download
from modelrank.web.visit import Downloading, Visit, Visiting

router = APIRouter(include_in_schema=False)
NAV = Nav("Grid", "/grid", order=20)
SLOTS_DRAWN = 16
QuestionId = Annotated[int, Path(ge=1, le=MAX_ID)]
After = Annotated[int | None, Query(ge=1, le=MAX_ID)]


def _page(visit: Visit, template: str, view: View, **values: object) -> HTMLResponse:
    shared = {"record": record_of(visit), "horizons": HORIZONS, "timeframes": TIMEFRAMES}
    return page(visit, f"grid/{template}.html", view=view, **shared, **values)


@router.get("/grid")
def overview(visit: Visiting, view: Viewing) -> HTMLResponse:
    found = worked_out(visit, report, view)
    start = found.rules.bank if view == View() else 0.0
    banks = charts.bank_chart(worked_out(visit, curves, view), visit.model_ids, start)
    drawn = {"banks": banks, "whole": bool(start), "council": charts.council_chart(found)}
    return _page(visit, "overview", view, report=found, **drawn)


@router.get("/grid/calibration")
def calibration(visit: Visiting, view: Viewing) -> HTMLResponse:
    found = worked_out(visit, calibration_report, view)
    return _page(visit, "calibration", view, found=found, plot=charts.reliability_chart)


@router.get("/grid/calls")
def calls(
    visit: Visiting, instrument: str | None = None, cell: str = CELLS[0].name, after: After = None
) -> HTMLResponse:
    record = record_of(visit)
    with or_404():
        scored, coin, place = record.scored, record.place_of(instrument) or 0, cell_named(cell)
    name = scored.instruments[coin] if scored.instruments else None
    found = questions(visit, name, cell, after, SLOTS_DRAWN)
    ours = (scored.instrument == coin) & (scored.cell == place)
    ours &= np.isin(scored.slot, [row.slot for row in found.rows])
    rows = list(call_rows(scored[ours], record.now))
    prices = record.prices.get(name or "")
    return _page(
        visit,
        "calls",
        View(name),
        cell=CELLS[place],
        cells=CELLS,
        after=after,
        next=found.next,
        questions=list(map(heading, found.rows)),
        answers={(row["slot"], row["model"]): row for row in rows},
        models=list(dict.fromkeys(row["model"] for row in rows)),
        chart=prices and charts.price_chart(prices, rows, visit.model_ids, record.now),
    )


@router.get("/grid/questions/{number}")
def question(visit: Visiting, number: QuestionId) -> HTMLResponse:
    with or_404():
        record = record_of(visit)
        found = question_record(visit.session, record, visit.members, number, public=visit.public)
    return _page(visit, "question", View(found.instrument), question=found)


@router.get("/grid/history")
def history(visit: Visiting) -> HTMLResponse:
    return _page(visit, "history", View(), days=snapshots.days(visit.session), tables=TABLES)


@router.get("/grid/snapshots/{day}")
def snapshot(visit: Visiting, day: date) -> HTMLResponse:
    with or_404():
        found = snapshots.read(visit.session, day)
    return _page(visit, "snapshot", View(), report=found, council=charts.council_chart(found))


@router.get("/downloads/grid/{table}.csv")
def table_download(visit: Downloading, table: str, view: Viewing) -> StreamingResponse:
    with or_404():
        wanted, record = table_named(table), record_of(visit)
        record.chosen(view)  # a bad view must be refused before the first byte is sent
    return download(f"grid-{table.lower()}", csv_lines(wanted.columns, wanted.rows(record, view)))
