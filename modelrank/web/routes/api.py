"""Serves the leaderboard, its history and the records behind it as JSON."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, TypeVar

from fastapi import Query, Response
from sqlmodel import col, select

from modelrank.leaderboard.board import Board
from modelrank.leaderboard.consensus import ConsensusRecord, MarketConsensus
from modelrank.leaderboard.slices import Slices
from modelrank.leaderboard.totals import totals_of
from modelrank.leaderboard.versus import Versus
from modelrank.ledger import tables as t
from modelrank.ledger import windows
from modelrank.ledger.outcomes import status_at
from modelrank.operations.explain import rows_of_wakeup
from modelrank.web import schemas
from modelrank.web.api import Limit, Page, Rows, api_router, continued, paged, reply
from modelrank.web.context import Context, PageContext
from modelrank.web.links import PathId
from modelrank.web.queries import boards, events, markets, panels, records
from modelrank.web.queries.boards import AllTime, ChosenBoard, of_snapshot
from modelrank.web.queries.consensus import Chosen, outlooks_of, record_of
from modelrank.web.queries.paging import PAGE, AfterId, PageNumber, numbered_page
from modelrank.web.queries.records import Asked, Filter
from modelrank.web.schemas import Shape

router = api_router()
PUBLISH = ["/api/leaderboard", "/api/slices"]
S = TypeVar("S", bound=Shape)


@router.get("/leaderboard", response_model=Board)
def leaderboard(context: PageContext, view: ChosenBoard) -> Response:
    """Returns the board, in the shape of `modelrank board --json`."""
    return reply(boards.reading_of(context, view).board.as_json())


@router.get("/slices", response_model=Slices)
def slices(context: PageContext, view: ChosenBoard) -> Response:
    """Returns each model's skill by subject, and by the time that was left until the close.

    It uses the questions that every model was asked, and names no best model.
    """
    return reply(boards.reading_of(context, view).slices or Slices([], []))


@router.get("/versus", response_model=Versus)
def versus(context: PageContext, a: str, b: str, view: ChosenBoard) -> Response:
    """Compares two models on the questions that both answered, like `modelrank versus --json`."""
    return reply(boards.versus_of(context, view, a, b))


@router.get("/models/{name:path}", response_model=schemas.ModelRecord)
def model(context: PageContext, name: PathId, view: ChosenBoard) -> Response:
    """Returns a model's row, profit over time, reliability and results by strategy."""
    model_id = records.model_named(context.members, name)
    reading = boards.reading_of(context, boards.view_for_model(context, view, model_id))
    return reply(
        {
            "generated_at": reading.board.generated_at,
            "standing": reading.standing_of(model_id),
            "detail": reading.detail_of(model_id),
        }
    )


@router.get("/windows", response_model=Page[schemas.Window])
def window_list(context: PageContext) -> Response:
    """Returns every window, oldest first. A window is a period under one set of rules."""
    return paged(map(schemas.Window.of, windows.spans(context.session)))


@router.get("/snapshots", response_model=Page[schemas.Snapshot])
def snapshot_list(context: PageContext, page: PageNumber = 1, limit: Limit = PAGE) -> Response:
    """Returns the list of the board's stored copies, newest first."""
    found = boards.snapshot_list(context, page, limit)
    return paged(map(schemas.Snapshot.of, found.rows), continued(context, page=found.next))


@router.get("/snapshots/{address}", response_model=Board)
def snapshot(context: PageContext, address: str, all_time: AllTime = False) -> Response:
    """Returns the board as it stood in one stored snapshot, which never changes."""
    reading = of_snapshot(boards.snapshot_at(context, address), all_time=all_time)
    return reply(reading.board.as_json())


class Consensus(Page[MarketConsensus]):
    as_of: datetime
    record: ConsensusRecord


@router.get("/consensus", response_model=Consensus)
def consensus_list(
    context: PageContext, asked: Chosen, page: PageNumber = 1, limit: Limit = PAGE
) -> Response:
    """Returns the models' joint forecast of each open market. It is not shown to beat the price."""
    as_of, every = outlooks_of(context)
    found = numbered_page(asked.of(as_of, every), page, limit)
    return reply(
        {
            "as_of": as_of,
            "record": record_of(context),
            "items": [vars(row) for row in found.rows],
            "next": continued(context, page=found.next),
        }
    )


@router.get("/events", response_model=Page[events.EventSummary])
def market_event_list(
    context: PageContext, after: str | None = None, limit: Limit = PAGE
) -> Response:
    """Returns events, which are questions made of several markets, in falling order of id."""
    found = events.page_of(context, after, limit)
    return paged(map(vars, found.rows), continued(context, after=found.next))


@router.get("/events/{id:path}", response_model=events.EventRecord)
def market_event(context: PageContext, id: PathId) -> Response:
    """Returns a multi-market question with its answers. Its id is the `group` of its markets."""
    found = events.record_of(context, id)
    return reply(vars(found) | {"answers": [vars(answer) for answer in found.answers]})


@router.get("/strategies", response_model=Page[schemas.Strategy])
def strategy_list(context: PageContext) -> Response:
    """Returns every strategy."""
    found = context.session.exec(select(t.Strategy).order_by(col(t.Strategy.id)))
    return paged(map(schemas.Strategy.of, found))


@router.get("/strategies/{id:path}", response_model=schemas.StrategyRecord)
def strategy(context: PageContext, id: PathId) -> Response:
    """Returns a strategy with its instructions (`mandate`) and the notes that it keeps."""
    row = records.find(context.session, t.Strategy, id)
    version = context.session.get(t.MandateVersion, (row.id, row.version))
    return reply(schemas.StrategyRecord.of(row, mandate=version.text if version else None))


@router.get("/markets", response_model=Page[schemas.Market])
def market_list(
    context: PageContext,
    status: markets.MarketStatus | None = None,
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
    """Returns a market with its prices, each entrant's answers and the evidence for its outcome."""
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
    """Returns wakeups, which are the turns of strategies, newest first.

    `status` is forecast, hold, failed, waiting or started.
    """
    return _listed(context, schemas.Wakeup, records.WAKEUPS, asked, after, limit)


@router.get("/wakeups/{id:path}", response_model=schemas.WakeupRecord)
def wakeup(context: PageContext, id: PathId) -> Response:
    """Returns one turn of a strategy, with its evidence, prompts, replies, forecasts and bets.

    `roll` is the random draw that chose its model, and `panel` has every entrant's answer to the
    same question, if they were asked.
    """
    session = context.session
    row = records.find(session, t.Wakeup, id)
    calls = rows_of_wakeup(session, t.Call, id)
    forecasts = rows_of_wakeup(session, t.Forecast, id)
    bets = rows_of_wakeup(session, t.Bet, id)
    panel = [answer for own in panels.of_wakeup(session, id).values() for answer in own]
    parts = {
        "calls": [schemas.Call.of(call) for call in calls],
        "forecasts": _shown(context, schemas.Forecast, records.FORECASTS, forecasts),
        "bets": _shown(context, schemas.Bet, records.BETS, bets),
        "panel": [_named(context, schemas.PanelReply, answer) for answer in panel],
    }
    return reply(_named(context, schemas.WakeupRecord, row, **parts))


@router.get("/forecasts", response_model=Rows[schemas.Forecast])
def forecast_list(
    context: PageContext, asked: Asked, after: AfterId = None, limit: Limit = PAGE
) -> Response:
    """Returns forecasts, newest first. `status` is scored or unscored."""
    return _listed(context, schemas.Forecast, records.FORECASTS, asked, after, limit)


@router.get("/bets", response_model=Rows[schemas.Bet])
def bet_list(
    context: PageContext, asked: Asked, after: AfterId = None, limit: Limit = PAGE
) -> Response:
    """Returns bets, newest first. `status` is decided or open."""
    return _listed(context, schemas.Bet, records.BETS, asked, after, limit)


@router.get("/calls", response_model=Rows[schemas.Charge])
def call_list(
    context: PageContext, asked: Asked, after: AfterId = None, limit: Limit = PAGE
) -> Response:
    """Returns calls and their costs, newest first. `status` is valid, hold, invalid or error."""
    return _listed(context, schemas.Charge, records.CALLS, asked, after, limit)


def _listed(
    context: Context,
    shape: type[Shape],
    listing: records.ListKind[Any],
    asked: Filter,
    after: Any,
    limit: int,
) -> Response:
    """Returns one page of a filtered list as JSON. Only the first page carries the totals."""
    session = context.session
    selection = listing.select(session, context.members, context.now, asked)
    found = listing.page(session, selection, after, limit)
    return reply(
        {
            "items": _shown(context, shape, listing, found.rows),
            "next": continued(context, after=found.next),
            "total": totals_of(session, listing.table, selection) if after is None else None,
        }
    )


def _shown(
    context: Context, shape: type[S], listing: records.ListKind[Any], rows: Sequence[Any]
) -> list[S]:
    contributions = listing.contributions(context.session, rows)
    return [_named(context, shape, row, **contributions[row.id]) for row in rows]


def _named(context: Context, shape: type[S], row: Any, **others: Any) -> S:
    """Converts a ledger row to the API's `shape`, adding the label of the row's model."""
    return shape.of(row, model=context.label_of(row.model_id), **others)
