"""Serves the entrants' combined forecasts of the open markets, as a page and as CSV."""

from fastapi.responses import HTMLResponse, StreamingResponse

from modelrank.feeds.exporting import csv_lines
from modelrank.leaderboard import consensus
from modelrank.web.context import PageContext
from modelrank.web.downloads import download
from modelrank.web.pages import Nav, page, page_router
from modelrank.web.queries import events, notices
from modelrank.web.queries.consensus import Chosen, one_per_event, outlooks_of, record_of
from modelrank.web.queries.paging import PageNumber, numbered_page

router = page_router()
NAV = Nav(
    "Consensus",
    "/consensus",
    order=45,
    about="What the entrants together expect of each open market.",
)


@router.get("/consensus")
def consensus_page(context: PageContext, asked: Chosen, number: PageNumber = 1) -> HTMLResponse:
    as_of, every = outlooks_of(context)
    found = numbered_page(one_per_event(context, asked.of(as_of, every)), number)
    return page(
        context,
        "consensus.html",
        found=found,
        event_of=events.by_market(context, [row.market for row in found.rows]),
        as_of=as_of,
        number=number,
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
