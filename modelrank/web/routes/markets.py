"""Serves the list of markets, and each market's page."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from sqlmodel import col

from modelrank.leaderboard.corrections import read_corrections
from modelrank.leaderboard.selection import Selection
from modelrank.ledger.outcomes import status_at
from modelrank.ledger.own_orders import moved_since
from modelrank.ledger.tables import Market, Resolution
from modelrank.market.wordings import earlier_wordings
from modelrank.web.context import PageContext
from modelrank.web.links import PathId
from modelrank.web.market_chart import market_chart
from modelrank.web.pages import page
from modelrank.web.queries import events, markets, panels, records
from modelrank.web.queries.paging import PAGE
from modelrank.web.queries.records import BETS, FORECASTS
from modelrank.web.routes import Nav

router = APIRouter(include_in_schema=False)
NAV = Nav(
    "Markets",
    "/markets",
    order=30,
    also=("/events",),
    about="The questions, with their prices, answers and outcomes.",
)
MarketStatus = Literal["open", "closed", "proposed", "paid"]
ROWS_DRAWN = 200
ROWS_LISTED = 15


@router.get("/markets")
def market_list(
    context: PageContext,
    status: MarketStatus | None = None,
    q: Annotated[str, Query(max_length=200)] = "",
    after: str | None = None,
) -> HTMLResponse:
    found = markets.listed(
        context.session, context.ledger_time, status, q.split(), after, one_per_event=True
    )
    asked = {"status": status, "q": q.strip() or None}
    return page(
        context,
        "markets.html",
        found=found,
        event_of=events.by_market(context, [market.id for market in found.rows]),
        asked=asked,
        after=after,
        status_at=status_at,
        is_full=len(found.rows) == PAGE,
    )


@router.get("/markets/{name:path}")
def market_page(context: PageContext, name: PathId) -> HTMLResponse:
    session = context.session
    market = records.find(session, Market, name)
    forecasts = records.listed(session, FORECASTS, Selection(market=name), limit=ROWS_DRAWN)
    bets = records.listed(session, BETS, Selection(market=name), limit=ROWS_DRAWN)
    related, all_related = markets.related(session, market)
    corrections = read_corrections(session, col(Resolution.market) == name)
    panel = panels.on_market(session, name)
    return page(
        context,
        "market.html",
        market=market,
        event=events.by_market(context, [name]).get(name),
        status_at=status_at,
        chart=market_chart(
            context, market, markets.quotes(session, name), forecasts.rows, bets.rows, panel
        ),
        panel=panel,
        forecasts=forecasts,
        bets=bets,
        shown=ROWS_LISTED,
        subjects=records.subjects(session, [name]),
        steps=markets.resolutions(session, name),
        moved_since=moved_since(session, name),
        corrections={each.step: each for each in corrections},
        wordings=earlier_wordings(session, name),
        related=related,
        all_related=all_related,
    )
