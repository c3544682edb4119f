"""Loads events with their predictions, true values and changes, and scores the predictions."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from sqlalchemy import select
from sqlmodel import Session, col

from modelrank.arena import events
from modelrank.arena.catalysts import FieldSpec, Value
from modelrank.arena.columns import written
from modelrank.arena.events import CatalystEvent
from modelrank.arena.scoring import field_score, is_correct, prediction_score
from modelrank.display.formats import minute
from modelrank.ledger.pool import Member
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.arena import ArenaActual, ArenaEntry, ArenaEvent, ArenaPrediction
from modelrank.router import spend

FAILED = ("invalid", "error", "late")
ALREADY_OVER = "the event turned out to have happened already"


@dataclass(frozen=True)
class FieldAnswer:
    field: str
    predicted: Value | None
    confidence: float | None
    score: float | None


@dataclass(frozen=True)
class ModelEntry:
    """One model's prediction for one event, or the reason that it has none.

    `status` is "ok" for a valid answer. "invalid", "error" and "late" score 0, while "unasked" and
    "waiting" are not scored. `id` is that of the final stored prediction, if there is one.
    `cost_usd` is null if unknown.
    """

    id: int | None
    model: str
    model_id: int
    time: datetime | None
    status: str
    reason: str | None
    answers: list[FieldAnswer]
    score: float | None
    correct: bool | None
    search: str | None
    reasoning: str | None
    notes: list[str]
    searches: int
    seconds: float | None
    tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class Actual:
    """A true value entered for a field. A `value` of null withdraws the values before it."""

    field: str
    value: Value | None
    time: datetime
    source: str
    url: str | None
    manual: bool
    current: bool


@dataclass(frozen=True)
class ArenaQuestion:
    """One thing to predict about an event, such as revenue, with its true value if known.

    `scale` is the points lost for each unit of error. Without one, the answer is among `choices`.
    """

    name: str
    description: str
    unit: str | None
    scale: float | None
    choices: list[str]
    actual: Value | None


@dataclass(frozen=True)
class Change:
    """One change to an event, such as a new time, a cancellation or a corrected true value.

    It `bears_on_scores` if the event already had a true value. The exceptions are a new source for
    the same value, and a correction or a new time for an event that is now cancelled.
    """

    time: datetime
    what: str
    bears_on_scores: bool


@dataclass(frozen=True)
class EventResult:
    """An event with its fields, its true values (`actuals`) and the models' scored predictions.

    `status` is "upcoming", "awaiting" (no true values yet), "partial", "scored" or "cancelled".
    """

    id: str
    type: str
    title: str
    description: str
    time: datetime
    status: str
    details: dict[str, str]
    fields: list[ArenaQuestion]
    actuals: list[Actual]
    predictions: list[ModelEntry]
    changes: list[Change] = field(default_factory=list)


def load_results(
    session: Session,
    members: Mapping[int, Member],
    now: datetime,
    only: CatalystEvent | None = None,
) -> list[EventResult]:
    """Returns every event, or `only` one, with its scored predictions, earliest event first."""

    def rows(table: Any, *leave_out: str) -> dict[str, list[Any]]:
        columns = [c for c in table.__table__.c if c.name not in leave_out]
        query = select(*columns).order_by(*table.__table__.primary_key)
        found = defaultdict(list)
        for row in session.execute(query.where(table.event == only.id) if only else query):
            found[row.event].append(row)
        return found

    locked = rows(ArenaPrediction, "searches", "rationale")
    unlocked = rows(ArenaEntry, "searches")
    entered = rows(ArenaActual)
    versions = rows(ArenaEvent, "description", "details", "fields")
    calls = _calls(session)
    spent = spend.by_key(session, Call.purpose == "arena")
    results = []
    for event in [only] if only else events.all_events(session):
        history = _history(entered[event.id])
        known = {a.field: a.value for a in history if a.current and a.value is not None}
        backdated = events.is_backdated(versions[event.id])
        counted = {} if event.cancelled else known
        scorer = _Scorer(event, counted, members, calls, spent, backdated)
        entries = [scorer.locked(row) for row in locked[event.id]]
        entries += [scorer.unlocked(row, now) for row in unlocked[event.id]]
        entries.sort(key=lambda e: (-(e.score or 0), e.status != "ok", e.model))
        fields = [_question(spec, known.get(spec.name)) for spec in event.fields]
        words = event.id, event.type, event.title, event.description
        status = _status(event, len(known), now)
        changes = _changes(event, versions[event.id], history)
        results.append(
            EventResult(
                *words, event.time, status, event.details, fields, history, entries, changes
            )
        )
    return results


def _question(spec: FieldSpec, actual: Value | None) -> ArenaQuestion:
    return ArenaQuestion(
        spec.name, spec.description, spec.unit, spec.scale, list(spec.choices), actual
    )


def _status(event: CatalystEvent, actuals: int, now: datetime) -> str:
    if event.cancelled:
        return "cancelled"
    if actuals:
        return "scored" if actuals == len(event.fields) else "partial"
    return "upcoming" if now < event.time else "awaiting"


def _history(rows: Sequence[Any]) -> list[Actual]:
    newest = {row.field: row.id for row in rows}
    return [
        Actual(
            row.field,
            row.category if row.number is None else row.number,
            *(row.time, row.source, row.url, row.manual),
            current=newest[row.field] == row.id,
        )
        for row in rows
    ]


def _changes(event: CatalystEvent, versions: list[Any], actuals: list[Actual]) -> list[Change]:
    """Returns the event's changes of time, cancellations and corrected values, newest first.

    `versions` are its rows of arena_events. They and `actuals` are in the ledger's order.
    """
    found = list(_corrections(event, actuals))
    for before, after in pairwise(versions):
        scored = bool(actuals) and actuals[0].time <= after.time
        if before.happens_at != after.happens_at:
            times = f"from {minute(before.happens_at)} to {minute(after.happens_at)}"
            found.append(
                Change(after.time, f"the event was moved {times}", scored and not event.cancelled)
            )
        if before.cancelled != after.cancelled:
            done = "cancelled" if after.cancelled else "brought back"
            found.append(Change(after.time, f"the event was {done}", scored))
    return sorted(found, key=lambda change: change.time)[::-1]


def _corrections(event: CatalystEvent, actuals: list[Actual]) -> Iterator[Change]:
    """Yields a change for each row that corrects or withdraws a true value, or its source.

    A value that follows a withdrawal is reported as a correction of the withdrawn value.
    """
    units = {spec.name: spec.unit for spec in event.fields}
    standing: dict[str, Value | None] = {}
    last: dict[str, str] = {}
    counts = not event.cancelled
    for row in actuals:
        value, before = row.value, last.get(row.field)
        if row.field in standing and standing[row.field] == value:
            yield Change(row.time, f"the source of {row.field} was corrected", False)
        elif value is None:
            yield Change(row.time, f"{row.field} of {before} was withdrawn", counts)
        else:
            after = last[row.field] = written(value, units[row.field])
            if before is not None:
                what = f"{row.field} was corrected from {before} to {after}"
                yield Change(row.time, what, counts)
        standing[row.field] = value


def _calls(session: Session) -> dict[int, Any]:
    """Returns the arena's calls by id, without their prompts and replies."""
    wanted: Any = (
        *(Call.id, Call.status, Call.model_id, Call.key, Call.time, Call.latency_seconds),
        *(Call.input_tokens, Call.output_tokens),
    )
    query = select(*wanted).where(col(Call.purpose) == "arena")
    return {row.id: row for row in session.execute(query)}


def _total(values: list[Any]) -> Any:
    """Returns the sum of the values, or None if there are none or any of them is None."""
    return None if None in values or not values else sum(values)


@dataclass(frozen=True)
class _Scorer:
    """Turns the ledger's rows for one event into scored entries.

    `calls` has the arena's calls by id, and `spent` their dollars by key. `backdated` is True if
    the event was last moved to a time that had already passed.
    """

    event: CatalystEvent
    actuals: Mapping[str, Value]
    members: Mapping[int, Member]
    calls: Mapping[int, Any]
    spent: Mapping[str, float]
    backdated: bool

    def locked(self, row: Any) -> ModelEntry:
        """Returns a model's scored entry from its final prediction, a row of arena_predictions."""
        calls = [self.calls[number] for number in row.call_ids]
        keys = {call.key for call in calls}
        status, reason = row.status, row.error
        answered_after = status in ("ok", "invalid") and row.time >= self.event.time
        asked_after = bool(calls) and min(call.time for call in calls) >= self.event.time
        if answered_after or (self.backdated and asked_after):
            status, reason = self._at_true_time(keys)
        replies = [call for call in calls if call.status != "error" and call.model_id]
        return replace(
            self._entry(row, keys, status, reason),
            id=row.id,
            time=row.time,
            searches=row.search_count,
            seconds=_total([call.latency_seconds for call in replies]),
            tokens=_total([n for c in replies for n in (c.input_tokens, c.output_tokens)]) or None,
        )

    def unlocked(self, row: Any, now: datetime) -> ModelEntry:
        """Returns the entry of a model with no final prediction, from its row of arena_entries.

        Its status is "waiting" before the event. Afterwards it is the one that will become final.
        """
        status, reason = "waiting", row.error
        if self.backdated and row.status == "error" and row.tried_at < self.event.time:
            status = "error"
        elif self.backdated:
            status, reason = self._at_true_time(row.keys)
        elif self.event.time <= now:
            status = "late" if row.held_until and row.held_until > now else row.status
        return self._entry(row, row.keys, status, reason)

    def _at_true_time(self, keys: Collection[str]) -> tuple[str, str]:
        """Returns the status and reason for a model that had no answer at the event's true time.

        `keys` are those of its calls. A model whose call had failed by then scores 0. Any other was
        asked too late, through no fault of its own, and is not scored.
        """
        own = [call for call in self.calls.values() if call.key in keys and call.model_id]
        if any(call.status == "error" and call.time < self.event.time for call in own):
            return "error", "its call had failed when the event came"
        return "unasked", ALREADY_OVER

    def _entry(self, row: Any, keys: Iterable[str], status: str, reason: str | None) -> ModelEntry:
        """Returns a scored entry without the id, time, seconds and tokens of a final prediction."""
        values = row.answers if status == "ok" else {}
        counts = status == "ok" or status in FAILED
        answers = [self._answer(s, values.get(s.name, {}), counts) for s in self.event.fields]
        score = prediction_score(a.score for a in answers if a.score is not None)
        return ModelEntry(
            *(None, self.members[row.model_id].label, row.model_id, None, status, reason),
            answers=answers,
            score=score,
            correct=None if score is None else is_correct(score),
            search=row.setup.get("search"),
            reasoning=row.setup.get("reasoning"),
            notes=row.setup.get("notes", []),
            searches=row.setup.get("count", 0),
            seconds=None,
            tokens=None,
            cost_usd=spend.total(self.spent.get(key, 0.0) for key in sorted(keys)),
        )

    def _answer(self, spec: FieldSpec, given: Mapping[str, Any], counts: bool) -> FieldAnswer:
        value, actual = given.get("value"), self.actuals.get(spec.name)
        score = field_score(value, actual, spec.scale) if counts and actual is not None else None
        return FieldAnswer(spec.name, value, given.get("confidence"), score)
