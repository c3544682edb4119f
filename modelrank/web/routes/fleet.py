"""Serves the page on which the operator watches the running fleet. It is never public."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from modelrank.config.errors import NotFound
from modelrank.leaderboard.selection import Selection
from modelrank.operations.assessment.assess import assess
from modelrank.web.context import PageContext
from modelrank.web.pages import page
from modelrank.web.queries import records
from modelrank.web.queries.records import WAKEUPS
from modelrank.web.routes import Nav

router = APIRouter(include_in_schema=False)
NAV = Nav(
    "Fleet",
    "/fleet",
    order=70,
    public=False,
    about="Whether the fleet is at work, and what it spends.",
)
ROWS_LISTED = 10


@router.get("/fleet")
def fleet_page(context: PageContext) -> HTMLResponse:
    if context.public:
        raise NotFound("The live view is not shown on a public site.")
    wakeups = records.listed(context.session, WAKEUPS, Selection(), limit=ROWS_LISTED)
    found = assess(context.session, context.settings, context.now)
    status = found.status
    subjects = records.subjects_of(context.session, wakeups.rows)
    subjects |= records.subjects(context.session, status.markets.longest_overdue)
    return page(
        context,
        "fleet.html",
        status=status,
        found=found,
        wakeups=wakeups,
        subjects=subjects,
    )
