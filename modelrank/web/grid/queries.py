"""Loads the price grid's record and computes its reports, caching both until they may change."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, TypeVar

import numpy as np
from fastapi import Depends, Query
from sqlmodel import col

from modelrank.grid import store
from modelrank.grid.questions import cell_named
from modelrank.grid.record import GridRecord, GridSelection, grid_time, load_record
from modelrank.ledger.tables.grid import GridQuestion
from modelrank.web.context import Context
from modelrank.web.queries.paging import RowPage, SortOrder

T = TypeVar("T")
RESULTS_KEPT = 64
QUESTIONS = SortOrder(GridQuestion, (col(GridQuestion.slot), col(GridQuestion.id)))


def _selection(
    instrument: Annotated[str | None, Query(description="One coin, such as BTC.")] = None,
    days: Annotated[
        int | None,
        Query(ge=1, le=36_500, description="The last days: settled, or in a replay asked."),
    ] = None,
    epoch: Annotated[int | None, Query(ge=1, description="Asked in this epoch.")] = None,
) -> GridSelection:
    return GridSelection(instrument, days, epoch)


Selected = Annotated[GridSelection, Depends(_selection)]


def record_of(context: Context) -> GridRecord:
    return computed(context, _itself, GridSelection())


def _itself(record: GridRecord, _selection: GridSelection) -> GridRecord:
    return record


def computed(
    context: Context, work: Callable[[GridRecord, GridSelection], T], selection: GridSelection
) -> T:
    """Returns `work(record, selection)`, where `record` holds the price grid's current results.

    The result is cached. Only one request computes at a time, so that many readers need no more
    memory than one.
    """
    session, settings = context.session, context.settings
    mark = store.revision(session), grid_time(session, context.now), settings.grid, context.members

    def load() -> Callable[..., T]:
        record = load_record(session, settings, context.now)
        return lru_cache(RESULTS_KEPT)(lambda work, selection: work(record, selection))

    with context.site.lock("grid reports"):
        return context.cached("grid", mark, load)(work, selection)


def questions(
    context: Context, selection: GridSelection, cell: str | None, after: int | None, limit: int
) -> RowPage[GridQuestion]:
    """Returns one page of the price grid's questions that match the selection, newest first.

    `cell`, such as "4H-1h", names how far ahead they look and the timeframe of their chart.
    """
    record, where = record_of(context), QUESTIONS.older_than(context.session, after)
    if (place := record.place_of(selection.instrument)) is not None:
        where.append(col(GridQuestion.instrument) == record.scored.instruments[place])
    if cell is not None:
        where.append(col(GridQuestion.cell) == cell_named(cell))
    if selection.days or selection.epoch:
        rows = record.asked(selection)
        if cell is not None:
            rows &= record.scored.cell == cell_named(cell)
        if not len(slots := record.scored.slot[rows]):
            return RowPage([])
        first, last, every = int(slots.min()), int(slots.max()), record.scored.slot
        where.append(col(GridQuestion.slot).between(first, last))
        if selection.epoch:  # in a replay, questions under other rules may lie in between
            own = record.of_epoch(selection).slot
            others = np.setdiff1d(every[(every > first) & (every < last)], own)
            where.append(col(GridQuestion.slot).not_in(others.tolist()))
    return QUESTIONS.first(context.session, where, limit)
