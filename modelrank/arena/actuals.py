"""Stores *actuals*, which are the true values of an event's fields.

A correction adds a row, and nothing is overwritten.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlmodel import Session, col, select

from modelrank.arena import events
from modelrank.arena.amounts import typed
from modelrank.arena.catalysts import FieldSpec, Value
from modelrank.arena.columns import written
from modelrank.arena.events import CatalystEvent
from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError, NotFound
from modelrank.config.files import refuse
from modelrank.feeds.table import Row, read_table
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables.arena import ArenaActual

WITHDRAWN = "withdrawn"
BY_HAND = "entered by hand"
MAX_SOURCE_CHARS = 2000


@dataclass(frozen=True)
class FoundActual:
    """A field's true value that is about to be stored. A `value` of None withdraws the last one.

    `manual` is True if a user entered it, and False if it was fetched from a source.
    """

    spec: FieldSpec
    value: Value | None
    source: str | None
    url: str | None = None
    manual: bool = True


def newest(session: Session, event: str) -> dict[str, ArenaActual]:
    query = select(ArenaActual).where(ArenaActual.event == event).order_by(col(ArenaActual.id))
    return {row.field: row for row in session.exec(query)}


def read_finding(
    event: CatalystEvent,
    name: str,
    text: str,
    source: str | None,
    decimal_comma: bool | None = None,
) -> FoundActual:
    spec = events.find_field({spec.name: spec for spec in event.fields}, name)
    source = (source or "").strip() or None
    if source and len(source) > MAX_SOURCE_CHARS:
        raise ValueError(f"The source is longer than {MAX_SOURCE_CHARS:,} characters.")
    if text.strip().casefold() == WITHDRAWN:
        return FoundActual(spec, None, source)
    try:
        return FoundActual(spec, typed(spec, text, decimal_comma=decimal_comma), source)
    except ValueError as error:
        raise ValueError(f"{spec.name}: {error}") from None


def enter(session: Session, event: CatalystEvent, found: FoundActual, now: datetime) -> str:
    """Stores one field's true value, and returns "recorded", "corrected" or "unchanged".

    A fetched value never replaces a stored one. Raises ValueError if the event is still to come, or
    if a correction has no source.
    """
    if now < event.time:
        raise ValueError(
            f"{event.id} is not due until {iso(event.time)}. If it came early, "
            "give it its real time with `modelrank arena move`."
        )
    old = newest(session, event.id).get(found.spec.name)
    new_source = old is not None and found.source not in (None, old.source)
    same = (old.value if old else None) == found.value and not new_source
    if same or (old and not found.manual):
        return "unchanged"
    if old and not found.source:
        stands = f"{found.spec.name} stands at {written(old.value, found.spec.unit)}"
        raise ValueError(f"{stands}. A correction needs its source.")
    row = ArenaActual(
        time=now,
        event=event.id,
        field=found.spec.name,
        number=None if isinstance(found.value, str) else found.value,
        category=found.value if isinstance(found.value, str) else None,
        source=found.source or BY_HAND,
        url=found.url,
        manual=found.manual,
    )
    session.add(row)
    return "corrected" if old else "recorded"


def enter_typed(
    ledger: Ledger, name: str, pairs: Sequence[str], source: str | None, now: datetime
) -> list[tuple[FoundActual, str]]:
    """Stores an event's true values from texts such as "revenue=23.86B", all of them or none.

    Returns each value with "recorded", "corrected" or "unchanged".
    """
    done: dict[str, tuple[FoundActual, str]] = {}
    faults = []
    with events.writing(ledger, then_seal=True) as session:
        event = events.find_event(session, name)
        for pair in pairs:
            try:
                field, _, text = pair.partition("=")
                if not text.strip():
                    raise ValueError(f'"{pair:.40}" has no value. Write it like revenue=23.86B.')
                found = read_finding(event, field, text, source)
                if found.spec.name in done:
                    raise ValueError(f"{found.spec.name} is given twice.")
                done[found.spec.name] = found, enter(session, event, found, now)
            except ValueError as error:
                faults.append(str(error))
        if faults:
            raise ModelRankError("\n".join([*dict.fromkeys(faults), "Nothing was recorded."]))
    return list(done.values())


def import_actuals(ledger: Ledger, path: Path, now: datetime) -> Counter[str]:
    """Stores the true values in a CSV file, all of them or none, and counts the rows by result.

    The file has the columns `event,field,actual`, and optionally `unit,source`.
    """
    table = read_table(path, ("event", "field", "actual"), ("unit", "source"), {"value": "actual"})
    if not table.records and not table.problems:
        raise refuse(path, None, "has a header and no rows.")
    counts, seen = Counter[str](), dict[tuple[str, str], tuple[int, Value | None]]()
    with events.writing(ledger, then_seal=True) as session:
        for row in table:
            if not row.given("actual"):
                counts["empty"] += 1
                continue
            try:
                event = events.find_event(session, row.text("event"))
                found = _read_row(event, row)
                line, value = seen.setdefault((event.id, found.spec.name), (row.line, found.value))
                if value != found.value:
                    raise ValueError(f"line {line} gives this field another value. Remove one.")
                counts[enter(session, event, found, now)] += 1
            except (ValueError, NotFound) as error:
                row.complain(str(error))
        table.check()
    return counts


def _read_row(event: CatalystEvent, row: Row) -> FoundActual:
    text = row.text("actual")
    if row.given("unit") and text[-1].isdecimal():
        text += f" {row.text('unit')}"
    return read_finding(
        event, row.text("field"), text, row.given("source"), row.table.decimal_comma
    )
