"""Serves what monitoring tools ask for: the health URL and Prometheus metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from modelrank.operations.assessment.assess import assess
from modelrank.operations.metrics import exposition
from modelrank.web.context import PageContext

router = APIRouter(tags=["monitoring"])
FRESH = {"Cache-Control": "no-store"}


@router.get("/healthz", responses={503: {"description": "Work has stopped."}})
def health(context: PageContext) -> JSONResponse:
    """Returns the fleet's `status`: ok, paused, waiting (for money) or stalled.

    A `reason` is given if it is waiting or stalled, or if it is ok but has only just started.
    """
    found = assess(context.session, context.settings, context.now)
    stop = found.stop
    reason = stop.headline if stop and found.state != "paused" else None
    if not stop:
        reason = next((note.cause for note in found.notes if note.key == "starting"), None)
    body = {"status": found.state if stop else "ok", "reason": reason}
    return JSONResponse(body, 503 if found.stalled else 200, FRESH)


@router.get("/metrics", response_class=Response)
def metrics(context: PageContext) -> Response:
    """Returns the fleet's metrics in Prometheus's text format."""
    found = assess(context.session, context.settings, context.now)
    return Response(exposition(found, public=context.public), 200, FRESH, CONTENT_TYPE_PLAIN_0_0_4)
