"""The lists of wakeups, forecasts and bets, and each wakeup's page."""

from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from modelrank.entrants import parts
from modelrank.ledger.tables import Bet, Forecast, Model, Strategy, Wakeup
from modelrank.operations.explain import unanswered_call
from modelrank.web.context import Context, PageContext
from modelrank.web.links import PathId
from modelrank.web.pages import page
from modelrank.web.queries import records
from modelrank.web.queries.filters import ActFilter, Filter, WakeupFilter
from modelrank.web.queries.paging import Order
from modelrank.web.routes import Nav

router = APIRouter(include_in_schema=False)
NAV = Nav("Wakeups", "/wakeups", order=60, also=("/forecasts", "/bets"))


@router.get("/wakeups")
def wakeup_list(context: PageContext, asked: WakeupFilter) -> HTMLResponse:
    return _list(context, "wakeups", records.WAKEUPS, asked)


@router.get("/forecasts")
def forecast_list(context: PageContext, asked: ActFilter) -> HTMLResponse:
    return _list(context, "forecasts", records.FORECASTS, asked)


@router.get("/bets")
def bet_list(context: PageContext, asked: ActFilter) -> HTMLResponse:
    return _list(context, "bets", records.BETS, asked)


def _list(context: Context, kind: str, order: Order[Any], asked: Filter) -> HTMLResponse:
    of = records.whose(context, **asked.names)
    found = records.listed(context.session, order, of, asked.after)
    subjects = records.subjects_of(context.session, found.rows, also=of.market)
    shown = {"kind": kind, "asked": asked.names, "after": asked.after}
    return page(context, "records.html", of=of, found=found, subjects=subjects, **shown)


@router.get("/wakeups/{name:path}")
def wakeup_page(context: PageContext, name: PathId) -> HTMLResponse:
    session, wakeup = context.session, records.find(context.session, Wakeup, name)
    forecasts = records.of_wakeup(session, Forecast, name)
    wakeup, calls = records.with_calls(context, wakeup)
    calls = [call for call in calls if call.purpose != "panel"]
    return page(
        context,
        "wakeup.html",
        wakeup=wakeup,
        strategy=session.get_one(Strategy, wakeup.strategy),
        faces=_faces(context, wakeup),
        calls=[call for call in calls if parts.is_talk(call) or call.model_id is None],
        parts=parts.parts_of(calls),
        read=parts,
        unanswered=unanswered_call(session, name, context.now),
        forecasts=forecasts,
        bets=records.of_wakeup(session, Bet, name),
        subjects=records.subjects(session, [*wakeup.markets, *(f.market for f in forecasts)]),
    )


def _faces(context: Context, wakeup: Wakeup) -> list[dict[str, Any]]:
    """The stretch of 0 to 1 that each model held, laid out as `router.die.pick` lays them."""
    rolled = context.session.get(Model, wakeup.model_id) if wakeup.model_id else None
    ids = context.model_ids | ({rolled.name: rolled.id} if rolled else {})
    total, start, faces = sum(wakeup.weights.values()), 0.0, []
    for name, weight in sorted(wakeup.weights.items()):
        place = {"start": start, "share": weight / total}
        faces.append({"name": name, "model_id": ids.get(name), "weight": weight, **place})
        start += weight / total
    return faces
