"""Loads the catalyst arena's results for the site, and caches them until they may have changed."""

from functools import partial
from typing import Annotated

from fastapi import Query
from sqlmodel import col, func, select

from modelrank.arena import events
from modelrank.arena.board import ArenaBoard, board, of_type
from modelrank.arena.record import Change, EventResult, load_results
from modelrank.arena.transcripts import Transcript, transcript
from modelrank.config.errors import NotFound
from modelrank.ledger.tables.arena import ArenaActual, ArenaEvent, ArenaPrediction
from modelrank.ledger.tables.seal import CostCorrection
from modelrank.web.context import Context
from modelrank.web.queries.paging import RowPage

OfType = Annotated[str | None, Query(alias="type", description="Such as earnings or fomc.")]


def _mark(context: Context) -> object:
    """Returns a cache key that changes whenever the arena's results may have, for this reader."""
    tables = ArenaEvent, ArenaPrediction, ArenaActual, CostCorrection
    newest = [context.session.scalar(select(func.max(col(table.id)))) for table in tables]
    # It also changes each minute, since the passing of time and work in progress change the results
    # without adding a row.
    return newest, context.now.replace(second=0, microsecond=0), context.members, context.public


def results_of(context: Context, kind: str | None = None) -> list[EventResult]:
    """Returns the results of all events, or of those of the type `kind`, oldest first."""
    load = partial(load_results, context.session, context.members, context.now)
    chosen = of_type(context.cached("arena", _mark(context), load), kind)
    if kind and not chosen:
        raise NotFound(f'No event has the type "{kind}".')
    return chosen


def board_of(context: Context, kind: str | None) -> ArenaBoard:
    results = results_of(context, kind)
    types = frozenset(result.type for result in results)
    return context.cached(("arena board", types), _mark(context), lambda: board(results))


def changes_of(
    context: Context, kind: str | None = None, model_id: int | None = None
) -> list[tuple[EventResult, Change]]:
    """Returns the changes to events that affect scores, each with its event, newest first.

    `kind` narrows them to one type of event, and `model_id` to events with an entry of that model.
    """
    found = [
        (result, change)
        for result in results_of(context, kind)
        if any(model_id in (None, entry.model_id) for entry in result.predictions)
        for change in result.changes
        if change.bears_on_scores
    ]
    return sorted(found, key=lambda pair: pair[1].time, reverse=True)


def latest(
    context: Context, kind: str | None, after: str | None, limit: int
) -> RowPage[EventResult]:
    """Returns one page of events, latest first, starting after the event with the id `after`."""
    results = results_of(context, kind)[::-1]
    ids = [result.id for result in results]
    if after is not None and after not in ids:
        raise NotFound(f'Parameter "after": there is no event "{after}".')
    rest = results[0 if after is None else ids.index(after) + 1 :]
    return RowPage(rest[:limit], rest[limit - 1].id if len(rest) > limit else None)


def result_of(context: Context, name: str) -> EventResult:
    try:
        event = events.find_event(context.session, name)
    except NotFound:
        raise NotFound(f'There is no event "{name}".') from None
    return load_results(context.session, context.members, context.now, event)[0]


def transcript_of(context: Context, number: int) -> tuple[EventResult, Transcript]:
    row = context.session.get(ArenaPrediction, number)
    if row is None:
        raise NotFound(f"There is no prediction {number}.")
    result = result_of(context, row.event)
    entry = next(each for each in result.predictions if each.id == number)
    return result, transcript(context.session, result, entry)
