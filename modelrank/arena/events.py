"""Builds, stores and finds the arena's events.

An event is built from its type, such as earnings, and its own *details*, such as a ticker. A stored
event is never edited: each change adds a row, called a *version*, and the newest version is in
force.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from itertools import pairwise
from typing import Any

from sqlmodel import Session, col, func, select

from modelrank.arena.catalysts import (
    EVENT_KEYS,
    PLACEHOLDER,
    REQUIRED_KEYS,
    Catalyst,
    FieldSpec,
    find_type,
)
from modelrank.config.clock import iso
from modelrank.config.errors import NotFound, did_you_mean
from modelrank.feeds import parsing
from modelrank.feeds.table import column_name
from modelrank.ledger import meta
from modelrank.ledger.database import Ledger, lock
from modelrank.ledger.seal import seal
from modelrank.ledger.tables.arena import ArenaActual, ArenaEntry, ArenaEvent, ArenaPrediction

LIMITS = {"title": 200, "description": 4000}
MAX_DETAIL_CHARS = 1000
SEALED = ("arena_events", "arena_predictions", "arena_actuals")


@dataclass(frozen=True)
class CatalystEvent:
    id: str
    type: str
    title: str
    description: str
    time: datetime
    details: dict[str, str]
    fields: tuple[FieldSpec, ...]
    cancelled: bool = False
    version: int = field(default=0, compare=False)

    @classmethod
    def of(cls, row: ArenaEvent) -> "CatalystEvent":
        specs = tuple(map(FieldSpec.model_validate, row.fields))
        words = row.event, row.type, row.title, row.description
        return cls(*words, row.happens_at, row.details, specs, row.cancelled, row.id)

    @property
    def period(self) -> date | None:
        return date.fromisoformat(self.details["period"]) if "period" in self.details else None


def draw_up(
    types: Mapping[str, Catalyst], given: Mapping[str, str], day_first: bool | None = None
) -> CatalystEvent:
    """Builds an event from the texts in one row of a calendar.

    Raises ValueError with a message that says how to correct the row.
    """
    given = {key: text.strip() for key, text in given.items() if text.strip()}
    for key, text in given.items():
        if len(text) > (limit := LIMITS.get(key, MAX_DETAIL_CHARS)):
            raise ValueError(f"{key} is longer than {limit:,} characters.")
    if missing := [key for key in REQUIRED_KEYS if key not in given]:
        raise ValueError(f"{' and '.join(missing)} must be given.")
    name, variant = find_type(types, given["type"])
    details = _details(name, types[name], given, day_first)
    time = parsing.time(given["time"], day_first=day_first)
    title = " ".join(given["title"].split())
    return CatalystEvent(
        id=slug(given["id"]) if "id" in given else slug(title),
        type=f"{name}/{variant}" if variant else name,
        title=title,
        description=given.get("description", ""),
        time=time,
        details=details,
        fields=_fields(types[name].fields_of(variant), details, given),
    )


def slug(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).casefold()
    if not (found := re.sub(r"[\W_]+", "-", plain)[:80].strip("-")):
        raise ValueError(f'"{text:.40}" has no letter or digit to make an id of.')
    return found


def _details(
    name: str, catalyst: Catalyst, given: Mapping[str, str], day_first: bool | None
) -> dict[str, str]:
    details = {key: text for key, text in given.items() if key not in EVENT_KEYS}
    if unknown := sorted(details.keys() - set(catalyst.details)):
        takes = ", ".join(catalyst.details) or "none"
        raise ValueError(f"{name} events have no {', '.join(unknown)}. Their details: {takes}.")
    if missing := [key for key in catalyst.required if key not in details]:
        raise ValueError(f"{name} events need {', '.join(missing)}.")
    if period := details.get("period"):
        month = re.fullmatch(r"\d{4}-\d\d", period)
        day = parsing.time(f"{period}-01" if month else period, day_first=day_first)
        details["period"] = day.date().isoformat()
    if "ticker" in details:
        details["ticker"] = details["ticker"].upper()
    return details


def _fields(
    offered: list[FieldSpec], details: Mapping[str, str], given: Mapping[str, str]
) -> tuple[FieldSpec, ...]:
    specs = {spec.name: spec for spec in offered}
    named = [find_field(specs, name) for name in _listed(given.get("fields", ""))]
    for spec in named:
        if lacking := set(spec.needs) - details.keys():
            raise ValueError(f"{spec.name} needs the detail {', '.join(sorted(lacking))}.")
    asked = {
        spec.name: _filled(spec, details)
        for spec in offered
        if (spec in named if named else set(spec.needs) <= details.keys())
    }
    if not asked:
        raise ValueError("no field can be asked without more details.")
    for pair in _listed(given.get("scales", "")):
        name, _, text = pair.partition("=")
        spec = find_field(asked, name)
        if spec.scale is None or not text or (scale := parsing.number(text)) <= 0:
            raise ValueError(f'"{pair}" must give a numeric field a scale above 0: revenue=100.')
        asked[spec.name] = spec.model_copy(update={"scale": scale})
    return tuple(asked.values())


def _filled(spec: FieldSpec, details: Mapping[str, str]) -> FieldSpec:
    description = PLACEHOLDER.sub(lambda found: details[found[1]], spec.description)
    choices = spec.choices
    if spec.choices_from:
        listed = {each.casefold(): each for each in _listed(details[spec.choices_from])}
        choices = tuple(listed.values())
        if len(choices) < 2:
            raise ValueError(f'{spec.choices_from} needs two or more, separated by ";".')
    return spec.model_copy(update={"description": description, "choices": choices})


def _listed(text: str) -> list[str]:
    return [part.strip() for part in re.split(";" if ";" in text else "[,|]", text) if part.strip()]


def find_field(specs: Mapping[str, FieldSpec], text: str) -> FieldSpec:
    name = column_name(text)
    if name in specs:
        return specs[name]
    if len(alike := [each for each in specs if each.startswith(f"{name}_")]) > 1:
        raise ValueError(f'"{text}" is ambiguous. Say {" or ".join(alike)}.')
    raise ValueError(f'There is no field "{text:.40}". The fields: {", ".join(specs)}.')


def all_events(session: Session, after: datetime | None = None) -> list[CatalystEvent]:
    """Returns the newest version of each event, or of those after `after`, in order of time."""
    newest = select(func.max(ArenaEvent.id)).group_by(col(ArenaEvent.event))
    query = select(ArenaEvent).where(col(ArenaEvent.id).in_(newest))
    if after:
        query = query.where(ArenaEvent.happens_at > after)
    rows = session.exec(query.order_by(col(ArenaEvent.happens_at), col(ArenaEvent.id)))
    return list(map(CatalystEvent.of, rows))


def versions(session: Session, name: str) -> list[ArenaEvent]:
    query = select(ArenaEvent).where(ArenaEvent.event == name).order_by(col(ArenaEvent.id))
    return list(session.exec(query))


def is_backdated(known: Sequence[Any]) -> bool:
    """Returns whether an event was last rescheduled to a time that had already passed.

    `known` holds the event's stored versions, oldest first.
    """
    moves = [new for old, new in pairwise(known) if new.happens_at != old.happens_at]
    return bool(moves) and moves[-1].happens_at <= moves[-1].time


def find_event(session: Session, text: str) -> CatalystEvent:
    """Returns the newest version of the event with this id (in any case), or raises NotFound."""
    name = slug(text) if re.search(r"[^\W_]", text) else ""
    if found := versions(session, name):
        return CatalystEvent.of(found[-1])
    known = session.exec(select(ArenaEvent.event).distinct())
    advice = did_you_mean(name, known) or "`modelrank arena events` lists them."
    raise NotFound(f'There is no event "{text:.80}". {advice}')


@contextmanager
def writing(ledger: Ledger, *, then_seal: bool = False) -> Iterator[Session]:
    """Opens a write transaction under the arena's lock, and marks the ledger as live, not a replay.

    Every write to the arena uses this, so that it sees all the writes before it. With `then_seal`,
    the committed rows are added to the ledger's chain of hashes, which reveals later edits.
    """
    with ledger.write() as session:
        meta.claim(session, "live")
        lock(session, "arena")
        yield session
    if then_seal:
        seal_arena(ledger)


def seal_arena(ledger: Ledger) -> None:
    seal(ledger, SEALED)


def save(session: Session, event: CatalystEvent, now: datetime) -> str:
    """Stores the event if it is new or differs, and returns "added", "changed" or "unchanged".

    Raises ValueError for a new event whose time has passed, or for a change that is not allowed.
    """
    known = versions(session, event.id)
    old = CatalystEvent.of(known[-1]) if known else None
    if old == event:
        return "unchanged"
    if old is None and event.time <= now:
        raise ValueError(f"{iso(event.time)} has passed, so no model could predict it.")
    if old is not None:
        _check_change(session, old, event)
    session.add(
        ArenaEvent(
            time=now,
            event=event.id,
            type=event.type,
            title=event.title,
            description=event.description,
            happens_at=event.time,
            cancelled=event.cancelled,
            details=event.details,
            fields=[spec.model_dump(mode="json", exclude_defaults=True) for spec in event.fields],
        )
    )
    return "changed" if old else "added"


def add(session: Session, event: CatalystEvent, now: datetime) -> str:
    """Stores the event as `save` does, except that an event that was cancelled stays cancelled."""
    known = versions(session, event.id)
    return save(session, replace(event, cancelled=bool(known and known[-1].cancelled)), now)


def _check_change(session: Session, old: CatalystEvent, new: CatalystEvent) -> None:
    def has(table: type[ArenaEntry | ArenaPrediction | ArenaActual]) -> bool:
        return bool(session.scalar(select(func.count()).where(col(table.event) == old.id)))

    reworded = replace(new, time=old.time, cancelled=old.cancelled) != old
    if reworded and (has(ArenaEntry) or has(ArenaPrediction) or has(ArenaActual)):
        raise ValueError(
            f"{old.id} has been put to the models, so its wording, fields and scales are fixed. "
            "Give a new event another id."
        )
    if new.time > old.time and has(ArenaActual):
        raise ValueError(f"{old.id} has actuals, so it cannot be moved to a later time.")
