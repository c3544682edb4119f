"""The records behind the board as JSON."""

from typing import Annotated, Any, TypeVar

from fastapi import Query, Response
from sqlmodel import col, select

from modelrank.ledger import tables as t
from modelrank.ledger.outcomes import status_at
from modelrank.web import shapes
from modelrank.web.api import Limit, api_router, continued
from modelrank.web.links import PathId
from modelrank.web.queries import markets, records
from modelrank.web.queries.paging import PAGE, Order
from modelrank.web.queries.records import Whose
from modelrank.web.routes.markets import MarketStatus
from modelrank.web.routes.wakeups import AfterId, WakeupStatus
from modelrank.web.shapes import Page, Shape, paged, reply
from modelrank.web.visit import Visit, Visiting

router = api_router()
S = TypeVar("S", bound=Shape)


@router.get("/strategies", response_model=Page[shapes.Strategy])
def strategy_list(visit: Visiting) -> Response:
    """Every strategy."""
    found = visit.session.exec(select(t.Strategy).order_by(col(t.Strategy.id)))
    return paged(map(shapes.Strategy.of, found), None)


@router.get("/strategies/{id:path}", response_model=shapes.StrategyRecord)
def strategy(visit: Visiting, id: PathId) -> Response:
    """A strategy with its mandate and notes."""
    row = records.find(visit.session, t.Strategy, id)
    version = visit.session.get(t.MandateVersion, (row.id, row.version))
    return reply(shapes.StrategyRecord.of(row, mandate=version.text if version else None))


@router.get("/markets", response_model=Page[shapes.Market])
def market_list(
    visit: Visiting,
    status: MarketStatus | None = None,
    q: Annotated[str, Query(max_length=200, description="Words in the question.")] = "",
    after: str | None = None,
    limit: Limit = PAGE,
) -> Response:
    """Markets, newest first. A search may give an empty page that has a next one."""
    now = visit.ledger_time
    found = markets.listed(visit.session, now, status, q.split(), after, limit)
    shown = (shapes.Market.of(row, status=status_at(row, now)) for row in found.rows)
    return paged(shown, continued(visit, after=found.next))


@router.get("/markets/{id:path}", response_model=shapes.MarketRecord)
def market(visit: Visiting, id: PathId) -> Response:
    """A market with its prices and the evidence for its outcome."""
    row = records.find(visit.session, t.Market, id)
    quotes = [shapes.Price(time=x, price=y) for x, y in markets.quotes(visit.session, id)]
    steps = [shapes.Resolution.of(step) for step in markets.resolutions(visit.session, id)]
    status = status_at(row, visit.ledger_time)
    return reply(shapes.MarketRecord.of(row, status=status, quotes=quotes, resolutions=steps))


@router.get("/wakeups", response_model=Page[shapes.Wakeup])
def wakeup_list(
    visit: Visiting,
    model: str | None = None,
    strategy: str | None = None,
    status: WakeupStatus | None = None,
    after: str | None = None,
    limit: Limit = PAGE,
) -> Response:
    """Wakeups, newest first."""
    of = records.whose(visit, model, strategy, status=status)
    return _listed(visit, shapes.Wakeup, records.WAKEUPS, of, after, limit)


@router.get("/wakeups/{id:path}", response_model=shapes.WakeupRecord)
def wakeup(visit: Visiting, id: PathId) -> Response:
    """A wakeup with its roll, evidence, prompts, replies, forecasts and bets."""
    session, row = visit.session, records.find(visit.session, t.Wakeup, id)
    parts = {
        "error": None if visit.public else row.error,
        "calls": [shapes.Call.of(call) for call in records.of_wakeup(session, t.Call, id)],
        "forecasts": [
            _named(visit, shapes.Forecast, x) for x in records.of_wakeup(session, t.Forecast, id)
        ],
        "bets": [_named(visit, shapes.Bet, x) for x in records.of_wakeup(session, t.Bet, id)],
    }
    return reply(_named(visit, shapes.WakeupRecord, row, **parts))


@router.get("/forecasts", response_model=Page[shapes.Forecast])
def forecast_list(
    visit: Visiting,
    model: str | None = None,
    strategy: str | None = None,
    market: str | None = None,
    after: AfterId = None,
    limit: Limit = PAGE,
) -> Response:
    """Forecasts, newest first."""
    of = records.whose(visit, model, strategy, market)
    return _listed(visit, shapes.Forecast, records.FORECASTS, of, after, limit)


@router.get("/bets", response_model=Page[shapes.Bet])
def bet_list(
    visit: Visiting,
    model: str | None = None,
    strategy: str | None = None,
    market: str | None = None,
    after: AfterId = None,
    limit: Limit = PAGE,
) -> Response:
    """Bets, newest first."""
    of = records.whose(visit, model, strategy, market)
    return _listed(visit, shapes.Bet, records.BETS, of, after, limit)


def _listed(
    visit: Visit, shape: type[Shape], order: Order[Any], of: Whose, after: object, limit: int
) -> Response:
    found = records.listed(visit.session, order, of, after, limit)
    shown = (_named(visit, shape, row) for row in found.rows)
    return paged(shown, continued(visit, after=found.next))


def _named(visit: Visit, shape: type[S], row: Any, **others: Any) -> S:
    label = visit.members[row.model_id].label if row.model_id else None
    return shape.of(row, model=label, **others)
