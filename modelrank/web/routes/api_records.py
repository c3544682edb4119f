"""The records behind the board as JSON."""

from typing import Annotated, Any, TypeVar

from fastapi import Query, Response
from sqlmodel import col, select

from modelrank.ledger import tables as t
from modelrank.ledger.outcomes import status_at
from modelrank.web import schemas
from modelrank.web.api import Limit, api_router, continued
from modelrank.web.context import Context, PageContext
from modelrank.web.links import PathId
from modelrank.web.queries import markets, records
from modelrank.web.queries.filters import ActFilter, Filter, WakeupFilter
from modelrank.web.queries.paging import PAGE, Order
from modelrank.web.routes.markets import MarketStatus
from modelrank.web.schemas import Page, Shape, paged, reply

router = api_router()
S = TypeVar("S", bound=Shape)


@router.get("/strategies", response_model=Page[schemas.Strategy])
def strategy_list(context: PageContext) -> Response:
    """Every strategy."""
    found = context.session.exec(select(t.Strategy).order_by(col(t.Strategy.id)))
    return paged(map(schemas.Strategy.of, found), None)


@router.get("/strategies/{id:path}", response_model=schemas.StrategyRecord)
def strategy(context: PageContext, id: PathId) -> Response:
    """A strategy with its mandate and notes."""
    row = records.find(context.session, t.Strategy, id)
    version = context.session.get(t.MandateVersion, (row.id, row.version))
    return reply(schemas.StrategyRecord.of(row, mandate=version.text if version else None))


@router.get("/markets", response_model=Page[schemas.Market])
def market_list(
    context: PageContext,
    status: MarketStatus | None = None,
    q: Annotated[str, Query(max_length=200, description="Words in the question.")] = "",
    after: str | None = None,
    limit: Limit = PAGE,
) -> Response:
    """Markets, newest first. A search may give an empty page that has a next one."""
    now = context.ledger_time
    found = markets.listed(context.session, now, status, q.split(), after, limit)
    shown = (schemas.Market.of(row, status=status_at(row, now)) for row in found.rows)
    return paged(shown, continued(context, after=found.next))


@router.get("/markets/{id:path}", response_model=schemas.MarketRecord)
def market(context: PageContext, id: PathId) -> Response:
    """A market with its prices and the evidence for its outcome."""
    row = records.find(context.session, t.Market, id)
    quotes = [schemas.Price(time=x, price=y) for x, y in markets.quotes(context.session, id)]
    steps = [schemas.Resolution.of(step) for step in markets.resolutions(context.session, id)]
    status = status_at(row, context.ledger_time)
    return reply(schemas.MarketRecord.of(row, status=status, quotes=quotes, resolutions=steps))


@router.get("/wakeups", response_model=Page[schemas.Wakeup])
def wakeup_list(context: PageContext, asked: WakeupFilter, limit: Limit = PAGE) -> Response:
    """Wakeups, newest first."""
    return _listed(context, schemas.Wakeup, records.WAKEUPS, asked, limit)


@router.get("/wakeups/{id:path}", response_model=schemas.WakeupRecord)
def wakeup(context: PageContext, id: PathId) -> Response:
    """A wakeup with its roll, evidence, prompts, replies, forecasts and bets."""
    session, row = context.session, records.find(context.session, t.Wakeup, id)
    row, calls = records.with_calls(context, row)
    parts = {
        "error": None if context.public else row.error,
        "calls": [schemas.Call.of(call) for call in calls],
        "forecasts": [
            _named(context, schemas.Forecast, x) for x in records.of_wakeup(session, t.Forecast, id)
        ],
        "bets": [_named(context, schemas.Bet, x) for x in records.of_wakeup(session, t.Bet, id)],
    }
    return reply(_named(context, schemas.WakeupRecord, row, **parts))


@router.get("/forecasts", response_model=Page[schemas.Forecast])
def forecast_list(context: PageContext, asked: ActFilter, limit: Limit = PAGE) -> Response:
    """Forecasts, newest first."""
    return _listed(context, schemas.Forecast, records.FORECASTS, asked, limit)


@router.get("/bets", response_model=Page[schemas.Bet])
def bet_list(context: PageContext, asked: ActFilter, limit: Limit = PAGE) -> Response:
    """Bets, newest first."""
    return _listed(context, schemas.Bet, records.BETS, asked, limit)


def _listed(
    context: Context, shape: type[Shape], order: Order[Any], asked: Filter, limit: int
) -> Response:
    of = records.whose(context, **asked.names)
    found = records.listed(context.session, order, of, asked.after, limit)
    shown = (_named(context, shape, row) for row in found.rows)
    return paged(shown, continued(context, after=found.next))


def _named(context: Context, shape: type[S], row: Any, **others: Any) -> S:
    label = context.members[row.model_id].label if row.model_id else None
    return shape.of(row, model=label, **others)
