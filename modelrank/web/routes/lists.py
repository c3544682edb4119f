"""Serves the pages that list wakeups, forecasts, bets and calls."""

from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlmodel import col, select

from modelrank.leaderboard.totals import totals_of
from modelrank.ledger import windows
from modelrank.ledger.tables import Strategy
from modelrank.web.context import Context, PageContext
from modelrank.web.links import link
from modelrank.web.pages import page
from modelrank.web.queries import lists, notices, records
from modelrank.web.queries.filters import AfterId, Asked, Filter
from modelrank.web.routes import Nav

router = APIRouter(include_in_schema=False)
NAV = Nav(
    "Records",
    "/wakeups",
    order=65,
    also=("/forecasts", "/bets", "/calls"),
    about="Every wakeup, forecast, bet and call.",
)


@router.get("/wakeups")
def wakeup_list(context: PageContext, asked: Asked, after: str | None = None) -> HTMLResponse:
    return _list(context, lists.WAKEUPS, asked, after)


@router.get("/forecasts")
def forecast_list(context: PageContext, asked: Asked, after: AfterId = None) -> HTMLResponse:
    return _list(context, lists.FORECASTS, asked, after)


@router.get("/bets")
def bet_list(context: PageContext, asked: Asked, after: AfterId = None) -> HTMLResponse:
    return _list(context, lists.BETS, asked, after)


@router.get("/calls")
def call_list(context: PageContext, asked: Asked, after: AfterId = None) -> HTMLResponse:
    return _list(context, lists.CALLS, asked, after)


@router.get("/filter/{kind}")
def apply_filter(
    request: Request, kind: Literal["wakeups", "forecasts", "bets", "calls"]
) -> RedirectResponse:
    """Redirects a submitted filter form to its list, leaving blank fields out of the address."""
    chosen = {name: value for name, value in request.query_params.items() if value}
    return RedirectResponse(link(kind, **chosen), 303)


def _list(context: Context, listing: lists.ListKind, asked: Filter, after: Any) -> HTMLResponse:
    session = context.session
    selection = listing.select(session, context.members, context.now, asked)
    found = records.listed(session, listing.order, selection, after)
    calls = found.rows if listing is lists.CALLS else []
    totals = totals_of(session, listing.table, selection)
    return page(
        context,
        "records.html",
        listing=listing,
        listings=lists.LISTINGS.values(),
        asked=asked,
        selection=selection,
        after=after,
        found=found,
        shares=listing.shares(session, found.rows),
        totals=totals,
        unknown_costs=lists.unknown_costs(session, selection) if "spend_usd" in totals else None,
        subjects=records.subjects_of(session, [] if calls else found.rows, also=asked.market),
        earlier_costs=records.cost_corrections(session, calls),
        corrections=notices.corrections_of(context, selection) if listing.has_markets else [],
        spans=windows.spans(session),
        strategies=session.exec(select(Strategy.id).order_by(col(Strategy.id))).all(),
    )
