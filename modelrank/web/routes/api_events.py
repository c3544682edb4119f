"""Serves events as JSON. An event is a choice among outcomes, or a ladder of thresholds."""

from fastapi import Response

from modelrank.web.api import Limit, api_router, continued
from modelrank.web.context import PageContext
from modelrank.web.links import PathId
from modelrank.web.queries import events
from modelrank.web.queries.events import EventRecord, EventSummary
from modelrank.web.queries.paging import PAGE
from modelrank.web.schemas import Page, paged, reply

router = api_router()


@router.get("/events", response_model=Page[EventSummary])
def market_event_list(
    context: PageContext, after: str | None = None, limit: Limit = PAGE
) -> Response:
    """Returns choices and ladders with their legs, in falling order of id."""
    found = events.page_of(context, after, limit)
    return paged(map(vars, found.rows), continued(context, after=found.next))


@router.get("/events/{id:path}", response_model=EventRecord)
def market_event(context: PageContext, id: PathId) -> Response:
    """Returns a choice or a ladder with each answer to it. Its id is the `group` of its markets."""
    found = events.record_of(context, id)
    return reply(vars(found) | {"answers": [vars(answer) for answer in found.answers]})
