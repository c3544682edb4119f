"""What monitoring asks for: the health URL and Prometheus metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from modelrank.fleet.metrics import exposition
from modelrank.fleet.stall import stall
from modelrank.fleet.status import read_status
from modelrank.ledger import meta
from modelrank.web.visit import Visiting

router = APIRouter(tags=["monitoring"])
FRESH = {"Cache-Control": "no-store"}


@router.get("/healthz", responses={503: {"description": "Work has stopped."}})
def health(visit: Visiting) -> JSONResponse:
    """`status` is ok, paused or stalled. A stalled fleet has a `reason`."""
    if reason := stall(visit.session, visit.settings, visit.now):
        return JSONResponse({"status": "stalled", "reason": reason}, 503, FRESH)
    state = "paused" if meta.is_paused(visit.session) else "ok"
    return JSONResponse({"status": state, "reason": None}, headers=FRESH)


@router.get("/metrics", response_class=Response)
def metrics(visit: Visiting) -> Response:
    """In Prometheus's text format."""
    status = read_status(visit.session, visit.settings, visit.now, funnels=False)
    return Response(exposition(status, visit.settings), 200, FRESH, CONTENT_TYPE_PLAIN_0_0_4)
