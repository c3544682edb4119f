"""The operator's live view."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from modelrank.fleet.concerns import concerns
from modelrank.fleet.status import read_status
from modelrank.web.pages import page
from modelrank.web.queries import records
from modelrank.web.queries.records import WAKEUPS, Whose
from modelrank.web.routes import Nav
from modelrank.web.visit import Visiting

router = APIRouter(include_in_schema=False)
NAV = Nav("Fleet", "/fleet", order=70, public=False)
ROWS_LISTED = 10


@router.get("/fleet")
def fleet_page(visit: Visiting) -> HTMLResponse:
    if visit.public:
        raise HTTPException(404, "The live view is not shown on a public site.")
    wakeups = records.listed(visit.session, WAKEUPS, Whose(), limit=ROWS_LISTED)
    status = read_status(visit.session, visit.settings, visit.now, funnels=False)
    subjects = records.subjects_of(visit.session, wakeups.rows)
    subjects |= records.subjects(visit.session, status.markets.longest_overdue)
    return page(
        visit,
        "fleet.html",
        status=status,
        concerns=concerns(status, visit.settings).values(),
        wakeups=wakeups,
        subjects=subjects,
    )
