"""Imports a calendar of events from a CSV or TOML file, either all of it or nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field

from modelrank.arena import events
from modelrank.arena.catalysts import OPTIONAL_KEYS, REQUIRED_KEYS, Catalyst
from modelrank.arena.events import CatalystEvent
from modelrank.config.clock import iso
from modelrank.config.errors import InputError, Problem
from modelrank.config.files import MB, read_text, read_toml, refuse, toml_line
from modelrank.config.section import Section
from modelrank.feeds.table import column_name, read_table
from modelrank.ledger.database import Ledger

MAX_EVENTS = 5000
ALIASES = {"date": "time", "when": "time", "name": "title", "symbol": "ticker"}


class _Calendar(Section):
    events: list[dict[str, Any]] = Field(validation_alias=AliasChoices("events", "event"))


def read_calendar(path: Path, types: Mapping[str, Catalyst]) -> list[tuple[int, CatalystEvent]]:
    """Returns each event in the file with its line number, or raises InputError with the faults."""
    problems: list[Problem] = []
    if path.suffix.lower() == ".toml":
        rows, day_first = list(_toml_rows(path)), None
    else:
        details = sorted({detail for each in types.values() for detail in each.details})
        table = read_table(path, REQUIRED_KEYS, [*OPTIONAL_KEYS, *details], ALIASES)
        rows = [(row.line, {name: row.text(name) for name in table.columns}) for row in table]
        problems, day_first = table.problems, table.day_first
    _check_count(path, len(rows) + len(problems))
    found: dict[str, tuple[int, CatalystEvent]] = {}
    for line, given in rows:
        try:
            event = events.draw_up(types, given, day_first)
            first, same = found.setdefault(event.id, (line, event))
            if same != event:
                raise ValueError(f'line {first} has the id "{event.id}" too. Give each its own.')
        except ValueError as error:
            problems.append(Problem(path, line, str(error)))
    if problems:
        raise InputError(problems)
    return list(found.values())


def _check_count(path: Path, count: int) -> None:
    if not 0 < count <= MAX_EVENTS:
        raise refuse(path, None, f"has {count:,} events; it needs from 1 to {MAX_EVENTS:,}.")


def _toml_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    entries, text = read_toml(path, _Calendar).events, read_text(path, MB)
    _check_count(path, len(entries))
    starts = [n for n, line in enumerate(text.split("\n"), 1) if line.lstrip().startswith("[[")]
    if len(starts) != len(entries):
        starts = [toml_line(text, ["events"])] * len(entries)
    for line, entry in zip(starts, entries, strict=True):
        named = {column_name(key): _text(value) for key, value in entry.items()}
        yield line, {ALIASES.get(key, key): value for key, value in named.items()}


def _text(value: object) -> str:
    """Returns a TOML value as the text that a CSV cell would hold for it."""
    if isinstance(value, dict):
        return "".join(f"{key}={each};" for key, each in value.items())
    return "; ".join(map(str, value)) if isinstance(value, list) else str(value)


def import_calendar(
    ledger: Ledger, path: Path, types: Mapping[str, Catalyst], now: datetime
) -> Counter[str]:
    """Stores a file's events, and counts them as "added", "changed", "unchanged" or "past".

    A new event whose time has passed is skipped. A cancelled event stays cancelled.
    """
    counts, problems, listed = Counter[str](), [], read_calendar(path, types)
    with events.writing(ledger, then_seal=True) as session:
        known = {event.id: event for event in events.all_events(session)}
        for line, event in listed:
            old = known.get(event.id)
            try:
                if old is None and event.time <= now:
                    counts["past"] += 1
                    continue
                if old and event.time <= now < old.time:
                    raise ValueError(
                        f"{old.id} would move to {iso(event.time)}, which has passed. "
                        "If that is right, use `modelrank arena move`."
                    )
                if old and old.time <= now and event.time > old.time:
                    # This is most likely next quarter's event, entered under last quarter's title.
                    raise ValueError(
                        f"{old.id} has already happened. Give this event another id or title, "
                        "or postpone that one with `modelrank arena move`."
                    )
                counts[events.add(session, event, now)] += 1
            except ValueError as error:
                problems.append(Problem(path, line, str(error)))
        if problems:
            raise InputError(problems)
    return counts
