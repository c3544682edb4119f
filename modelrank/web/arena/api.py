"""Serves the catalyst arena as JSON. The routes' docstrings are shown on the site."""

from fastapi import Response

from modelrank.arena.board import ArenaBoard
from modelrank.arena.record import EventResult
from modelrank.arena.transcripts import Transcript
from modelrank.web.api import Limit, Page, api_router, continued, paged, reply
from modelrank.web.arena import queries
from modelrank.web.arena.queries import OfType
from modelrank.web.context import PageContext
from modelrank.web.queries.paging import PAGE, RowId

router = api_router()
PUBLISH = ["/api/arena"]


@router.get("/arena", response_model=ArenaBoard)
def arena(context: PageContext, kind: OfType = None) -> Response:
    """Returns the catalyst arena's board, with head-to-head leads, confidence and herding."""
    return reply(queries.board_of(context, kind))


@router.get("/arena/events", response_model=Page[EventResult])
def arena_events(
    context: PageContext, kind: OfType = None, after: str | None = None, limit: Limit = PAGE
) -> Response:
    """Returns the arena's events, latest first."""
    found = queries.latest(context, kind, after, limit)
    return paged(found.rows, continued(context, after=found.next))


@router.get("/arena/events/{name}", response_model=EventResult)
def arena_event(context: PageContext, name: str) -> Response:
    """Returns an event with its fields, its predictions, and its actuals with their sources."""
    return reply(queries.result_of(context, name))


@router.get("/arena/predictions/{number}", response_model=Transcript)
def arena_prediction(context: PageContext, number: RowId) -> Response:
    """Returns a prediction with its prompt, searches, replies and arithmetic.

    Its seal is the hash that shows whether it was changed after it was stored.
    """
    return reply(queries.transcript_of(context, number)[1])
