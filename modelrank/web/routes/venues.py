"""Serves the operator's page of what was sent to Metaculus and Manifold, and of its holdings."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from modelrank.config.errors import NotFound
from modelrank.ledger import meta
from modelrank.venues import orders, outbox, reports
from modelrank.venues.holdings import holdings
from modelrank.web.context import PageContext
from modelrank.web.pages import page

router = APIRouter(include_in_schema=False)
ROWS_LISTED = 50


@router.get("/venues")
def venues_page(context: PageContext) -> HTMLResponse:
    if context.public:
        raise NotFound("The venues are not shown on a public site.")
    session = context.session
    manifold = context.settings.venues.manifold
    kind = orders.kind_of(manifold) if manifold else "order"
    balance = meta.get(session, orders.BALANCE)
    return page(
        context,
        "venues.html",
        venues=reports.read_venues(session, context.settings, context.now),
        kind=kind,
        balance=float(balance) if balance else None,
        holdings=holdings(session, kind),
        items=outbox.items(session, last=ROWS_LISTED)[::-1],
        scores=reports.scores(session),
        reports=reports,
        shown=ROWS_LISTED,
    )
