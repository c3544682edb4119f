"""Serves the page of an event: one question whose options or thresholds are markets, its legs."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from sqlmodel import col

from modelrank.leaderboard.corrections import read_corrections
from modelrank.leaderboard.selection import Selection
from modelrank.ledger.tables import Market, Resolution
from modelrank.web.charts import Json
from modelrank.web.context import Context, PageContext
from modelrank.web.links import PathId
from modelrank.web.market_chart import leg_chart
from modelrank.web.pages import page
from modelrank.web.queries import events, markets, records
from modelrank.web.queries.consensus import outlooks_of
from modelrank.web.queries.events import EventLeg, EventRecord

router = APIRouter(include_in_schema=False)
LEGS_CHARTED = 6
ANSWERS_LISTED = 40
BETS_READ = 200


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
        charts=[(leg, _chart(context, event, leg)) for leg in legs if leg in charted],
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
    """Returns the highest price or probability in the listed answers, to top their shared scale.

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


def _chart(context: Context, event: EventRecord, leg: EventLeg) -> Json | None:
    session = context.session
    market = records.find(session, Market, leg.market)
    bets = records.listed(session, records.BETS, Selection(market=leg.market), limit=BETS_READ)
    quotes = markets.quotes(session, leg.market)
    return leg_chart(context, market, quotes, event.answers, bets.rows)
