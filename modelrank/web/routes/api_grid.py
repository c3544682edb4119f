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
from modelrank.web.queries.grid import Viewing, or_404, questions, record_of, worked_out
from modelrank.web.queries.paging import PAGE
from modelrank.web.routes.grid import After, QuestionId
from modelrank.web.shapes import Page, reply
from modelrank.web.visit import Visiting

router = api_router()
PUBLISH = ["/api/grid"]


def _reply(value: object) -> Response:
    return reply(to_jsonable_python(value))


@router.get("/grid", response_model=Report)
def grid(visit: Visiting, view: Viewing) -> Response:
    """The price grid: each model's record, and each cell's outlook, accuracy and council."""
    return _reply(worked_out(visit, report, view))


@router.get("/grid/calibration", response_model=CalibrationReport)
def grid_calibration(visit: Visiting, view: Viewing) -> Response:
    """Calibration of the panel, of each model and on each instrument."""
    return _reply(worked_out(visit, calibration_report, view))


@router.get("/grid/curves", response_model=Page[Curve])
def grid_curves(visit: Visiting, view: Viewing) -> Response:
    """Each model's running profit."""
    return _reply({"items": worked_out(visit, curves, view), "next": None})


@router.get("/grid/questions", response_model=Page[Question])
def grid_questions(
    visit: Visiting,
    instrument: str | None = None,
    cell: Annotated[str | None, Query(description="Such as 4H-1h.")] = None,
    after: After = None,
    limit: Limit = PAGE,
) -> Response:
    """What the panel was asked, newest first."""
    found = questions(visit, instrument, cell, after, limit)
    following = continued(visit, after=found.next)
    return _reply({"items": list(map(heading, found.rows)), "next": following})


@router.get("/grid/questions/{number}", response_model=QuestionRecord)
def grid_question(visit: Visiting, number: QuestionId) -> Response:
    """A payload, with each model's verbatim reply and what became of it."""
    with or_404():
        record = record_of(visit)
        found = question_record(visit.session, record, visit.members, number, public=visit.public)
    return _reply(found)


@router.get("/grid/epochs", response_model=Page[Epoch])
def grid_epochs(visit: Visiting) -> Response:
    """Every change to the grid or its scoring, oldest first."""
    return _reply({"items": record_of(visit).epochs, "next": None})


@router.get("/grid/snapshots", response_model=Page[date])
def grid_snapshots(visit: Visiting) -> Response:
    """The days that have a snapshot, newest first."""
    return _reply({"items": snapshots.days(visit.session), "next": None})


@router.get("/grid/snapshots/{day}", response_model=Report)
def grid_snapshot(visit: Visiting, day: date) -> Response:
    """The grid as it stood when that day began. It never changes."""
    with or_404():
        return _reply(snapshots.read(visit.session, day))
