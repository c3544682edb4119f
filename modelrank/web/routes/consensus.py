"""Serves the entrants' combined forecasts of the open markets, as a page and as CSV."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, StreamingResponse

from modelrank.feeds.exporting import csv_lines
from modelrank.leaderboard import consensus
from modelrank.web import pages
from modelrank.web.context import PageContext
from modelrank.web.downloads import download
from modelrank.web.queries import events, notices
from modelrank.web.queries.consensus import Chosen, one_per_event, outlooks_of, record_of
from modelrank.web.queries.paging import PAGE, PageNumber
from modelrank.web.routes import Nav

router = APIRouter(include_in_schema=False)
NAV = Nav(
    "Consensus",
    "/consensus",
    order=45,
    about="What the entrants together expect of each open market.",
)


@router.get("/consensus")
def consensus_page(context: PageContext, asked: Chosen, page: PageNumber = 1) -> HTMLResponse:
    as_of, every = outlooks_of(context)
    found = one_per_event(context, asked.of(as_of, every))
    rows = found[(page - 1) * PAGE : page * PAGE]
    return pages.page(
        context,
        "consensus.html",
        rows=rows,
        event_of=events.by_market(context, [row.market for row in rows]),
        as_of=as_of,
        page=page,
        has_more=len(found) > page * PAGE,
        asked=asked,
        subjects=consensus.subjects_of(every),
        record=record_of(context),
        corrections=notices.corrections_of_consensus(context),
        caution=consensus.CAUTION,
    )


@router.get("/downloads/consensus.csv")
def consensus_download(context: PageContext, asked: Chosen) -> StreamingResponse:
    found = asked.of(*outlooks_of(context))
    return download("consensus", csv_lines(consensus.COLUMNS, map(vars, found)))
