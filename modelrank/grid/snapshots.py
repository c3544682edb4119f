"""Stores and reads daily snapshots of the grid's report, as it stood at midnight UTC.

A snapshot is written once and never changes.
"""

import zlib
from collections.abc import Iterable
from datetime import date, datetime
from functools import cache

from pydantic import TypeAdapter
from sqlmodel import Session, col, select

from modelrank.config.errors import NotFound
from modelrank.config.settings import Settings
from modelrank.grid.cells import moment
from modelrank.grid.record import GridSelection, load_record
from modelrank.grid.report import GridReport, report
from modelrank.ledger.database import Ledger, lock
from modelrank.ledger.tables.grid import GridSnapshot


@cache
def _format() -> TypeAdapter[GridReport]:
    return TypeAdapter(GridReport)


def days(session: Session) -> list[date]:
    """Returns the days that have a snapshot, newest first."""
    day = col(GridSnapshot.day)
    return list(session.exec(select(day).order_by(day.desc())))


def take(ledger: Ledger, settings: Settings, now: datetime, midnights: Iterable[int]) -> list[int]:
    """Takes a snapshot at each of these midnights that has none, and returns those midnights."""
    with ledger.read() as session:
        taken = set(days(session))
        missing = [time for time in midnights if moment(time).date() not in taken]
        if not missing:
            return []
        record = load_record(session, settings, now)
    for midnight in missing:
        stored = zlib.compress(_format().dump_json(report(record.at(midnight), GridSelection())))
        with ledger.write() as session:
            lock(session, "grid")
            if session.get(GridSnapshot, moment(midnight).date()) is None:
                session.add(GridSnapshot(day=moment(midnight).date(), report=stored))
    return missing


def read(session: Session, day: date) -> GridReport:
    if row := session.get(GridSnapshot, day):
        return _format().validate_json(zlib.decompress(row.report))
    known = days(session)
    span = f"They run from {known[-1]} to {known[0]}." if known else "There are none yet."
    raise NotFound(f"There is no snapshot of {day}. {span}")
