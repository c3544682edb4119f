"""What monitoring asks for: the health URL and Prometheus metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from modelrank.ledger import meta
from modelrank.operations.metrics import exposition
from modelrank.operations.stall import stall
from modelrank.operations.status import read_status
from modelrank.web.context import PageContext

router = APIRouter(tags=["monitoring"])
FRESH = {"Cache-Control": "no-store"}


@router.get("/healthz", responses={503: {"description": "Work has stopped."}})
def health(context: PageContext) -> JSONResponse:
    """`status` is ok, paused or stalled. A stalled fleet has a `reason`."""
    if reason := stall(context.session, context.settings, context.now):
        return JSONResponse({"status": "stalled", "reason": reason}, 503, FRESH)
    state = "paused" if meta.is_paused(context.session) else "ok"
    return JSONResponse({"status": state, "reason": None}, headers=FRESH)


@router.get("/metrics", response_class=Response)
def metrics(context: PageContext) -> Response:
    """In Prometheus's text format."""
    status = read_status(context.session, context.settings, context.now, funnels=False)
    return Response(exposition(status, context.settings), 200, FRESH, CONTENT_TYPE_PLAIN_0_0_4)
