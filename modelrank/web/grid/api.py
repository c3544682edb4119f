"""The price grid as JSON."""

from datetime import date
from typing import Annotated

from fastapi import Query, Response
from pydantic_core import to_jsonable_python

from modelrank.grid import snapshots
from modelrank.grid.epochs import Epoch
from modelrank.grid.questions import Question, QuestionRecord, heading, question_record
from modelrank.grid.report import (
    CalibrationReport,
    Curve,
    Report,
    calibration_report,
    curves,
    report,
)
from modelrank.web.api import Limit, api_router, continued
from modelrank.web.context import PageContext
from modelrank.web.grid.pages import After, QuestionId
from modelrank.web.grid.queries import Selected, or_404, questions, record_of, worked_out
from modelrank.web.queries.paging import PAGE
from modelrank.web.schemas import Page, reply

router = api_router()
PUBLISH = ["/api/grid"]


def _reply(value: object) -> Response:
    return reply(to_jsonable_python(value))


@router.get("/grid", response_model=Report)
def grid(context: PageContext, selection: Selected) -> Response:
    """The price grid: each model's record, and each cell's outlook, accuracy and council."""
    return _reply(worked_out(context, report, selection))


@router.get("/grid/calibration", response_model=CalibrationReport)
def grid_calibration(context: PageContext, selection: Selected) -> Response:
    """Calibration of the panel, of each model and on each instrument."""
    return _reply(worked_out(context, calibration_report, selection))


@router.get("/grid/curves", response_model=Page[Curve])
def grid_curves(context: PageContext, selection: Selected) -> Response:
    """Each model's running profit."""
    return _reply({"items": worked_out(context, curves, selection), "next": None})


@router.get("/grid/questions", response_model=Page[Question])
def grid_questions(
    context: PageContext,
    instrument: str | None = None,
    cell: Annotated[str | None, Query(description="Such as 4H-1h.")] = None,
    after: After = None,
    limit: Limit = PAGE,
) -> Response:
    """What the panel was asked, newest first."""
    found = questions(context, instrument, cell, after, limit)
    following = continued(context, after=found.next)
    return _reply({"items": list(map(heading, found.rows)), "next": following})


@router.get("/grid/questions/{number}", response_model=QuestionRecord)
def grid_question(context: PageContext, number: QuestionId) -> Response:
    """A payload, with each model's verbatim reply and what became of it."""
    with or_404():
        record = record_of(context)
        found = question_record(
            context.session, record, context.members, number, public=context.public
        )
    return _reply(found)


@router.get("/grid/epochs", response_model=Page[Epoch])
def grid_epochs(context: PageContext) -> Response:
    """Every change to the grid or its scoring, oldest first."""
    return _reply({"items": record_of(context).epochs, "next": None})


@router.get("/grid/snapshots", response_model=Page[date])
def grid_snapshots(context: PageContext) -> Response:
    """The days that have a snapshot, newest first."""
    return _reply({"items": snapshots.days(context.session), "next": None})


@router.get("/grid/snapshots/{day}", response_model=Report)
def grid_snapshot(context: PageContext, day: date) -> Response:
    """The grid as it stood when that day began. It never changes."""
    with or_404():
        return _reply(snapshots.read(context.session, day))
