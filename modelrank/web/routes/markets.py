"""Serves the list of markets, and the page of each market and of each event.

An *event* is one question whose options or thresholds are markets, which are called its *legs*.
"""

from typing import Annotated

from fastapi import Query
from fastapi.responses import HTMLResponse
from sqlmodel import col

from modelrank.leaderboard.corrections import read_corrections
from modelrank.leaderboard.selection import Selection
from modelrank.ledger.own_orders import moved_since
from modelrank.ledger.tables import Market, Resolution
from modelrank.market.wordings import earlier_wordings
from modelrank.web.charts import Json
from modelrank.web.context import Context, PageContext
from modelrank.web.links import PathId
from modelrank.web.market_chart import leg_chart, market_chart
from modelrank.web.pages import Nav, page, page_router
from modelrank.web.queries import events, markets, panels, records
from modelrank.web.queries.consensus import outlooks_of
from modelrank.web.queries.events import EventLeg, EventRecord
from modelrank.web.queries.paging import PAGE

router = page_router()
NAV = Nav(
    "Markets",
    "/markets",
    order=30,
    also=("/events",),
    about="The questions, with their prices, answers and outcomes.",
)
ROWS_DRAWN = 200
ROWS_LISTED = 15
LEGS_CHARTED = 6
ANSWERS_LISTED = 40


@router.get("/markets")
def market_list(
    context: PageContext,
    status: markets.MarketStatus | None = None,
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
        is_full=len(found.rows) == PAGE,
    )


@router.get("/markets/{name:path}")
def market_page(context: PageContext, name: PathId) -> HTMLResponse:
    session = context.session
    market = records.find(session, Market, name)
    forecasts = records.FORECASTS.page(session, Selection(market=name), limit=ROWS_DRAWN)
    bets = records.BETS.page(session, Selection(market=name), limit=ROWS_DRAWN)
    related, all_related = markets.related(session, market)
    corrections = read_corrections(session, col(Resolution.market) == name)
    panel = panels.on_market(session, name)
    return page(
        context,
        "market.html",
        market=market,
        event=events.by_market(context, [name]).get(name),
        chart=market_chart(context, market, forecasts.rows, bets.rows, panel),
        panel=panel,
        forecasts=forecasts,
        bets=bets,
        shown=ROWS_LISTED,
        summaries=records.summaries_of(session, [], name),
        steps=markets.resolutions(session, name),
        moved_since=moved_since(session, name),
        corrections={each.step: each for each in corrections},
        wordings=earlier_wordings(session, name),
        related=related,
        all_related=all_related,
    )


@router.get("/events/{name:path}")
def event_page(context: PageContext, name: PathId) -> HTMLResponse:
    event = events.record_of(context, name)
    charted = event.by_interest[:LEGS_CHARTED]
    legs = event.legs
    if event.form == "choice" and len(legs) > LEGS_CHARTED:
        legs = event.by_interest
    of_its_legs = col(Resolution.market).in_([leg.market for leg in legs])
    return page(
        context,
        "event.html",
        event=event,
        legs=legs,
        first=records.find(context.session, Market, charted[0].market),
        prices=_prices(event),
        consensus=_consensus(context, event),
        latest=events.latest_answers(event.answers),
        charts=[(leg, _chart_of_leg(context, event, leg)) for leg in legs if leg in charted],
        shown=ANSWERS_LISTED,
        tallest=_tallest(event),
        corrections=read_corrections(context.session, of_its_legs),
    )


def _prices(event: EventRecord) -> dict[str, float]:
    """Returns the price to show for each of the event's markets, keyed by the market's id.

    Once trading has ended, that is the last price that an entrant saw, since later prices may
    reflect the outcome.
    """
    prices = {leg.market: leg.price for leg in event.legs}
    if event.status != "open":
        for answer in reversed(event.answers):
            prices |= answer.prices
    return prices


def _tallest(event: EventRecord) -> float:
    """Returns the highest price or probability in the listed answers, as the top of their charts.

    A scale up to 1 would not do, since in an event with many options every value may be small.
    """
    drawn = event.answers[:ANSWERS_LISTED]
    heights = [x for one in drawn for x in (*one.prices.values(), *one.probabilities.values())]
    return max(heights, default=1.0)


def _consensus(context: Context, event: EventRecord) -> dict[str, float]:
    if event.status != "open" or not event.answers:
        return {}
    legs = {leg.market for leg in event.legs}
    rows = (row for row in outlooks_of(context)[1] if row.market in legs)
    return {row.market: row.consensus for row in rows if row.consensus is not None}


def _chart_of_leg(context: Context, event: EventRecord, leg: EventLeg) -> Json | None:
    session = context.session
    market = records.find(session, Market, leg.market)
    bets = records.BETS.page(session, Selection(market=leg.market), limit=ROWS_DRAWN)
    return leg_chart(context, market, event.answers, bets.rows)
