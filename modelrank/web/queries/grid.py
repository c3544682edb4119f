"""The grid's record and its reports, worked out once for as long as they hold."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Lock
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Query
from sqlmodel import col

from modelrank.grid import store
from modelrank.grid.questions import cell_named
from modelrank.grid.record import NotInGrid, Record, View, grid_time, load_record
from modelrank.ledger.tables.grid import GridQuestion
from modelrank.web.queries.paging import Order, Slice
from modelrank.web.visit import Visit

T = TypeVar("T")
RESULTS_KEPT = 64
QUESTIONS = Order(GridQuestion, (col(GridQuestion.slot), col(GridQuestion.id)))


def _view(
    instrument: Annotated[str | None, Query(description="One coin, such as BTC.")] = None,
    days: Annotated[int | None, Query(ge=1, le=36_500, description="Settled this lately.")] = None,
    epoch: Annotated[int | None, Query(ge=1, description="Settled in this epoch.")] = None,
) -> View:
    return View(instrument, days, epoch)


Viewing = Annotated[View, Depends(_view)]


@dataclass
class _Kept:
    turn: Lock = field(default_factory=Lock)
    mark: object = None
    record: Record | None = None
    results: dict[object, Any] = field(default_factory=dict)


@contextmanager
def or_404() -> Iterator[None]:
    try:
        yield
    except NotInGrid as error:
        raise HTTPException(404, str(error)) from None


def record_of(visit: Visit) -> Record:
    return worked_out(visit, _itself, View())


def _itself(record: Record, _view: View) -> Record:
    return record


def worked_out(visit: Visit, work: Callable[[Record, View], T], view: View) -> T:
    """One at a time, so that a crowd of readers costs the memory of one."""
    session, settings = visit.session, visit.settings
    kept: _Kept = visit.site.cache.setdefault("grid", _Kept())
    mark = store.revision(session), grid_time(session, visit.now), settings.grid, visit.members
    with kept.turn, or_404():
        if kept.record is None or kept.mark != mark:
            kept.record, kept.results = None, {}
            kept.record, kept.mark = load_record(session, settings, visit.now), mark
        if (work, view) not in kept.results:
            if len(kept.results) >= RESULTS_KEPT:
                del kept.results[next(iter(kept.results))]
            kept.results[work, view] = work(kept.record, view)
        result: T = kept.results[work, view]
        return result


def questions(
    visit: Visit, instrument: str | None, cell: str | None, after: int | None, limit: int
) -> Slice[GridQuestion]:
    """Newest first."""
    record, where = record_of(visit), QUESTIONS.older_than(visit.session, after)
    with or_404():
        if (place := record.place_of(instrument)) is not None:
            where.append(col(GridQuestion.instrument) == record.scored.instruments[place])
        if cell is not None:
            where.append(col(GridQuestion.cell) == cell_named(cell))
    return QUESTIONS.first(visit.session, where, limit)
