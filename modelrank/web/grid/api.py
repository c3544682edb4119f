"""Serves the price grid as JSON. The routes' docstrings are shown on the site."""

from datetime import date
from typing import Annotated

from fastapi import Query, Response

from modelrank.grid import snapshots
from modelrank.grid.epochs import Epoch
from modelrank.grid.questions import QuestionRecord, SlotQuestion, heading, question_record
from modelrank.grid.record import GridSelection
from modelrank.grid.report import (
    CalibrationReport,
    GridReport,
    ProfitCurve,
    calibration_report,
    curves,
    report,
)
from modelrank.web.api import Limit, Page, api_router, continued, paged, reply
from modelrank.web.context import PageContext
from modelrank.web.grid.queries import Selected, computed, questions, record_of
from modelrank.web.queries.paging import PAGE, AfterId, RowId

router = api_router()
PUBLISH = ["/api/grid"]


@router.get("/grid", response_model=GridReport)
def grid(context: PageContext, selection: Selected) -> Response:
    """Returns each model's results on the price grid, and each cell's outlook and accuracy.

    A cell pairs how far ahead to predict with a chart's timeframe. Its `council` compares the
    models' combined votes with the best single model.
    """
    return reply(computed(context, report, selection))


@router.get("/grid/calibration", response_model=CalibrationReport)
def grid_calibration(context: PageContext, selection: Selected) -> Response:
    """Returns the calibration of all models together, of each model, and on each instrument."""
    return reply(computed(context, calibration_report, selection))


@router.get("/grid/curves", response_model=Page[ProfitCurve])
def grid_curves(context: PageContext, selection: Selected) -> Response:
    """Returns each model's running profit."""
    return paged(computed(context, curves, selection))


@router.get("/grid/questions", response_model=Page[SlotQuestion])
def grid_questions(
    context: PageContext,
    instrument: str | None = None,
    cell: Annotated[str | None, Query(description="Such as 4H-1h.")] = None,
    after: AfterId = None,
    limit: Limit = PAGE,
) -> Response:
    """Returns the questions that the models were asked, newest first."""
    found = questions(context, GridSelection(instrument), cell, after, limit)
    return paged(map(heading, found.rows), continued(context, after=found.next))


@router.get("/grid/questions/{number}", response_model=QuestionRecord)
def grid_question(context: PageContext, number: RowId) -> Response:
    """Returns a question's prompt, with each model's verbatim reply and its result."""
    record = record_of(context)
    found = question_record(context.session, record, context.members, number)
    return reply(found)


@router.get("/grid/epochs", response_model=Page[Epoch])
def grid_epochs(context: PageContext) -> Response:
    """Returns every change to the grid or its scoring, oldest first."""
    return paged(record_of(context).epochs)


@router.get("/grid/snapshots", response_model=Page[date])
def grid_snapshots(context: PageContext) -> Response:
    """Returns the days that have a snapshot, newest first."""
    return paged(snapshots.days(context.session))


@router.get("/grid/snapshots/{day}", response_model=GridReport)
def grid_snapshot(context: PageContext, day: date) -> Response:
    """Returns the grid as it stood when that day began. It never changes."""
    return reply(snapshots.read(context.session, day))
