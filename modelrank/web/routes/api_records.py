"""Serves the records behind the leaderboard as JSON: strategies, markets, wakeups and the rest."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from fastapi import Query, Response
from sqlmodel import col, select

from modelrank.leaderboard.totals import totals_of
from modelrank.ledger import tables as t
from modelrank.ledger.outcomes import status_at
from modelrank.operations.explain import rows_of_wakeup
from modelrank.web import schemas
from modelrank.web.api import Limit, api_router, continued
from modelrank.web.context import Context, PageContext
from modelrank.web.links import PathId
from modelrank.web.queries import lists, markets, panels, records
from modelrank.web.queries.filters import AfterId, Asked, Filter
from modelrank.web.queries.paging import PAGE
from modelrank.web.routes.markets import MarketStatus
from modelrank.web.schemas import Page, Rows, Shape, paged, reply

router = api_router()
S = TypeVar("S", bound=Shape)


@router.get("/strategies", response_model=Page[schemas.Strategy])
def strategy_list(context: PageContext) -> Response:
    """Returns every strategy."""
    found = context.session.exec(select(t.Strategy).order_by(col(t.Strategy.id)))
    return paged(map(schemas.Strategy.of, found))


@router.get("/strategies/{id:path}", response_model=schemas.StrategyRecord)
def strategy(context: PageContext, id: PathId) -> Response:
    """Returns a strategy with its mandate and notes."""
    row = records.find(context.session, t.Strategy, id)
    version = context.session.get(t.MandateVersion, (row.id, row.version))
    return reply(schemas.StrategyRecord.of(row, mandate=version.text if version else None))


@router.get("/markets", response_model=Page[schemas.Market])
def market_list(
    context: PageContext,
    status: MarketStatus | None = None,
    q: Annotated[str, Query(max_length=200, description="Words in the question or id.")] = "",
    after: str | None = None,
    limit: Limit = PAGE,
) -> Response:
    """Returns markets, newest first. A search may give an empty page that has a next one."""
    now = context.ledger_time
    found = markets.listed(context.session, now, status, q.split(), after, limit)
    shown = (schemas.Market.of(row, status=status_at(row, now)) for row in found.rows)
    return paged(shown, continued(context, after=found.next))


@router.get("/markets/{id:path}", response_model=schemas.MarketRecord)
def market(context: PageContext, id: PathId) -> Response:
    """Returns a market with its prices, its panels' answers and the evidence for its outcome."""
    row = records.find(context.session, t.Market, id)
    quotes = [schemas.Price(time=x, price=y) for x, y in markets.quotes(context.session, id)]
    steps = [schemas.Resolution.of(step) for step in markets.resolutions(context.session, id)]
    status = status_at(row, context.ledger_time)
    panel = [_named(context, schemas.PanelReply, x) for x in panels.on_market(context.session, id)]
    parts = {"quotes": quotes, "resolutions": steps, "panel": panel}
    return reply(schemas.MarketRecord.of(row, status=status, **parts))


@router.get("/wakeups", response_model=Rows[schemas.Wakeup])
def wakeup_list(
    context: PageContext, asked: Asked, after: str | None = None, limit: Limit = PAGE
) -> Response:
    """Returns wakeups, newest first. `status` is forecast, hold, failed, waiting or started."""
    return _listed(context, schemas.Wakeup, lists.WAKEUPS, asked, after, limit)


@router.get("/wakeups/{id:path}", response_model=schemas.WakeupRecord)
def wakeup(context: PageContext, id: PathId) -> Response:
    """Returns a wakeup with its roll, evidence, prompts, replies, forecasts, bets and panel."""
    session = context.session
    row = records.find(session, t.Wakeup, id)
    calls = rows_of_wakeup(session, t.Call, id)
    forecasts = rows_of_wakeup(session, t.Forecast, id)
    bets = rows_of_wakeup(session, t.Bet, id)
    panel = [answer for own in panels.of_wakeup(session, id).values() for answer in own]
    parts = {
        "calls": [schemas.Call.of(call) for call in calls],
        "forecasts": _shown(context, schemas.Forecast, lists.FORECASTS, forecasts),
        "bets": _shown(context, schemas.Bet, lists.BETS, bets),
        "panel": [_named(context, schemas.PanelReply, answer) for answer in panel],
    }
    return reply(_named(context, schemas.WakeupRecord, row, **parts))


@router.get("/forecasts", response_model=Rows[schemas.Forecast])
def forecast_list(
    context: PageContext, asked: Asked, after: AfterId = None, limit: Limit = PAGE
) -> Response:
    """Returns forecasts, newest first. `status` is scored or unscored."""
    return _listed(context, schemas.Forecast, lists.FORECASTS, asked, after, limit)


@router.get("/bets", response_model=Rows[schemas.Bet])
def bet_list(
    context: PageContext, asked: Asked, after: AfterId = None, limit: Limit = PAGE
) -> Response:
    """Returns bets, newest first. `status` is decided or open."""
    return _listed(context, schemas.Bet, lists.BETS, asked, after, limit)


@router.get("/calls", response_model=Rows[schemas.Charge])
def call_list(
    context: PageContext, asked: Asked, after: AfterId = None, limit: Limit = PAGE
) -> Response:
    """Returns calls and their costs, newest first. `status` is valid, hold, invalid or error."""
    return _listed(context, schemas.Charge, lists.CALLS, asked, after, limit)


def _listed(
    context: Context,
    shape: type[Shape],
    listing: lists.ListKind,
    asked: Filter,
    after: Any,
    limit: int,
) -> Response:
    """Returns one page of a filtered list as JSON. Only the first page carries the totals."""
    session = context.session
    selection = listing.select(session, context.members, context.now, asked)
    found = records.listed(session, listing.order, selection, after, limit)
    return reply(
        {
            "items": _shown(context, shape, listing, found.rows),
            "next": continued(context, after=found.next),
            "total": totals_of(session, listing.table, selection) if after is None else None,
        }
    )


def _shown(
    context: Context,
    shape: type[S],
    listing: lists.ListKind,
    rows: Sequence[Any],
) -> list[S]:
    shares = listing.shares(context.session, rows)
    return [_named(context, shape, row, **shares[row.id]) for row in rows]


def _named(context: Context, shape: type[S], row: Any, **others: Any) -> S:
    """Converts a ledger row to the API's `shape`, adding the label of the row's model."""
    return shape.of(row, model=context.label_of(row.model_id), **others)
