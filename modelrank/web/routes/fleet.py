"""Serves the operator's pages, which are never public: live status, and what was sent outside."""

from fastapi.responses import HTMLResponse

from modelrank.config.errors import NotFound
from modelrank.leaderboard.selection import Selection
from modelrank.ledger import meta
from modelrank.operations.assessment.assess import assess
from modelrank.venues import orders, outbox, reports
from modelrank.web.context import PageContext
from modelrank.web.pages import Nav, page, page_router
from modelrank.web.queries import records

router = page_router()
NAV = Nav(
    "Fleet",
    "/fleet",
    order=70,
    public=False,
    about="Whether the fleet is at work, and what it spends.",
)
WAKEUPS_LISTED = 10
SENT_LISTED = 50


@router.get("/fleet")
def fleet_page(context: PageContext) -> HTMLResponse:
    if context.public:
        raise NotFound("The live view is not shown on a public site.")
    wakeups = records.WAKEUPS.page(context.session, Selection(), limit=WAKEUPS_LISTED)
    found = assess(context.session, context.settings, context.now)
    status = found.status
    summaries = records.summaries_of(context.session, wakeups.rows, *status.markets.longest_overdue)
    return page(
        context, "fleet.html", status=status, found=found, wakeups=wakeups, summaries=summaries
    )


@router.get("/venues")
def venues_page(context: PageContext) -> HTMLResponse:
    """Serves what was sent to Metaculus and Manifold, and what the Manifold account holds."""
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
        holdings=reports.holdings(session, kind),
        items=outbox.items(session, last=SENT_LISTED)[::-1],
        scores=reports.scores(session),
        reports=reports,
        shown=SENT_LISTED,
    )
