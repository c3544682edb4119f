"""Serves the pages that list wakeups, forecasts, bets and calls."""

from typing import Any, Literal

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlmodel import col, select

from modelrank.leaderboard.totals import totals_of
from modelrank.ledger import windows
from modelrank.ledger.tables import Strategy
from modelrank.web.context import Context, PageContext
from modelrank.web.links import link
from modelrank.web.pages import Nav, page, page_router
from modelrank.web.queries import notices, records
from modelrank.web.queries.paging import AfterId
from modelrank.web.queries.records import Asked, Filter

router = page_router()
NAV = Nav(
    "Records",
    "/wakeups",
    order=65,
    also=("/forecasts", "/bets", "/calls"),
    about="Every wakeup, forecast, bet and call.",
)


@router.get("/wakeups")
def wakeup_list(context: PageContext, asked: Asked, after: str | None = None) -> HTMLResponse:
    return _list(context, records.WAKEUPS, asked, after)


@router.get("/forecasts")
@router.get("/bets")
@router.get("/calls")
def numbered_list(context: PageContext, asked: Asked, after: AfterId = None) -> HTMLResponse:
    """Serves one of the lists whose rows have numbers for ids. The path names the list."""
    return _list(context, records.LISTINGS[context.request.scope["route"].path[1:]], asked, after)


@router.get("/filter/{kind}")
def apply_filter(
    request: Request, kind: Literal["wakeups", "forecasts", "bets", "calls"]
) -> RedirectResponse:
    """Redirects a submitted filter form to its list, leaving blank fields out of the address."""
    chosen = {name: value for name, value in request.query_params.items() if value}
    return RedirectResponse(link(kind, **chosen), 303)


def _list(
    context: Context, listing: records.ListKind[Any], asked: Filter, after: Any
) -> HTMLResponse:
    session = context.session
    selection = listing.select(session, context.members, context.now, asked)
    found = listing.page(session, selection, after)
    calls = found.rows if listing is records.CALLS else []
    named = [asked.market] if asked.market else []
    totals = totals_of(session, listing.table, selection)
    return page(
        context,
        "records.html",
        listing=listing,
        listings=records.LISTINGS.values(),
        asked=asked,
        selection=selection,
        after=after,
        found=found,
        contributions=listing.contributions(session, found.rows),
        totals=totals,
        unknown_costs=records.unknown_costs(session, selection) if "spend_usd" in totals else None,
        summaries=records.summaries_of(session, [] if calls else found.rows, *named),
        earlier_costs=records.cost_corrections(session, calls),
        corrections=notices.corrections_of(context, selection) if listing.has_markets else [],
        spans=windows.spans(session),
        strategies=session.exec(select(Strategy.id).order_by(col(Strategy.id))).all(),
    )
