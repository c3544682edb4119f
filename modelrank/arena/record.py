"""Loads events from the ledger with their predictions and actuals, and scores the predictions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import func, select
from sqlmodel import Session, col

from modelrank.arena import events
from modelrank.arena.catalysts import FieldSpec, Value
from modelrank.arena.changes import Change, changes_of, value_of
from modelrank.arena.events import CatalystEvent
from modelrank.arena.scoring import field_score, is_correct, prediction_score
from modelrank.ledger.pool import Member
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.arena import ArenaActual, ArenaEntry, ArenaEvent, ArenaPrediction
from modelrank.router import spend

FAILED = ("invalid", "error", "late")
ALREADY_OVER = "the event turned out to have happened already"
IDS_AT_ONCE = 5000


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
    "waiting" are not scored. `id` is that of the locked prediction. `cost_usd` is null if unknown.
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
    """One field of an event, with any true value. Without a `scale` it is categorical."""

    name: str
    description: str
    unit: str | None
    scale: float | None
    choices: list[str]
    actual: Value | None


@dataclass(frozen=True)
class EventResult:
    """An event with its fields, its true values (`actuals`) and the models' scored predictions.

    `status` is "upcoming", "awaiting" (no actuals yet), "partial", "scored" or "cancelled".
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

    locked, entered = rows(ArenaPrediction, "searches", "rationale"), rows(ArenaActual)
    open_ = rows(ArenaEntry, "searches")
    versions = rows(ArenaEvent, "description", "details", "fields")
    calls = _calls(session, [n for own in locked.values() for row in own for n in row.call_ids])
    spent = spend.by_key(session, Call.purpose == "arena")
    failed_at = _first_failures(session)
    results = []
    for event in [only] if only else events.all_events(session):
        history = _history(entered[event.id])
        known = {a.field: a.value for a in history if a.current and a.value is not None}
        backdated = events.is_backdated(versions[event.id])
        counted = {} if event.cancelled else known
        judge = _Judge(event, counted, members, spent, backdated, failed_at)
        entries = [judge.locked(row, [calls[n] for n in row.call_ids]) for row in locked[event.id]]
        entries += [judge.unlocked(row, now) for row in open_[event.id]]
        entries.sort(key=lambda e: (-(e.score or 0), e.status != "ok", e.model))
        fields = [_question(spec, known.get(spec.name)) for spec in event.fields]
        words = event.id, event.type, event.title, event.description
        status = _status(event, len(known), now)
        changes = changes_of(event, versions[event.id], entered[event.id])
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
            value_of(row),
            *(row.time, row.source, row.url, row.manual),
            current=newest[row.field] == row.id,
        )
        for row in rows
    ]


def _calls(session: Session, ids: list[int]) -> dict[int, Any]:
    wanted: Any = (
        *(Call.id, Call.status, Call.model_id, Call.key, Call.time, Call.latency_seconds),
        *(Call.input_tokens, Call.output_tokens),
    )
    return {
        row.id: row
        for start in range(0, len(ids), IDS_AT_ONCE)
        for row in session.execute(
            select(*wanted).where(col(Call.id).in_(ids[start : start + IDS_AT_ONCE]))
        )
    }


def _first_failures(session: Session) -> dict[str, datetime]:
    """Returns, for each key of an arena call to a model, the time of its first failure, if any."""
    failed = col(Call.purpose) == "arena", col(Call.status) == "error"
    query = select(col(Call.key), func.min(Call.time)).where(
        *failed, col(Call.model_id).is_not(None)
    )
    return dict(session.execute(query.group_by(col(Call.key))).all())


def total(values: Iterable[Any]) -> Any:
    """Returns the sum of the values, or None if any of them is None."""
    listed = list(values)
    return None if None in listed else sum(listed)


@dataclass(frozen=True)
class _Judge:
    """Turns the ledger's rows for one event into scored entries.

    `backdated` is True if the event was last moved to a time that had already passed.
    """

    event: CatalystEvent
    actuals: Mapping[str, Value]
    members: Mapping[int, Member]
    spent: Mapping[str, float]
    backdated: bool
    failed_at: Mapping[str, datetime]

    def locked(self, row: Any, calls: list[Any]) -> ModelEntry:
        replies = [call for call in calls if call.status != "error" and call.model_id]
        bill = {
            "seconds": total(call.latency_seconds for call in replies) if replies else None,
            "tokens": total(n for c in replies for n in (c.input_tokens, c.output_tokens)) or None,
            "cost_usd": self._spend({call.key for call in calls}),
        }
        status, reason = row.status, row.error
        answered_after = status in ("ok", "invalid") and row.time >= self.event.time
        asked_after = bool(calls) and min(call.time for call in calls) >= self.event.time
        if answered_after or (self.backdated and asked_after):
            status, reason = self._at_true_time(call.key for call in calls)
        values = row.answers if status == "ok" else {}
        return self._entry(row, row.id, row.time, status, reason, values, row.search_count, bill)

    def unlocked(self, row: Any, now: datetime) -> ModelEntry:
        """Returns the entry for a model that has no locked prediction yet.

        It is "waiting" before the event. Afterwards it has the status with which it will be locked.
        """
        status, bill = "waiting", dict.fromkeys(("seconds", "tokens"))
        reason = row.error
        if self.backdated and row.status == "error" and row.tried_at < self.event.time:
            status = "error"
        elif self.backdated:
            status, reason = self._at_true_time(row.keys)
        elif self.event.time <= now:
            status = "late" if row.held_until and row.held_until > now else row.status
        bill["cost_usd"] = self._spend(row.keys)
        return self._entry(row, None, None, status, reason, {}, row.setup.get("count", 0), bill)

    def _at_true_time(self, keys: Iterable[str]) -> tuple[str, str]:
        """Returns the status and reason for a model that had no answer at the event's true time.

        A model whose call had failed by then scores 0. Any other was asked too late, through no
        fault of its own, and is not scored.
        """
        failures = [self.failed_at[key] for key in keys if key in self.failed_at]
        if failures and min(failures) < self.event.time:
            return "error", "its call had failed when the event came"
        return "unasked", ALREADY_OVER

    def _spend(self, keys: Iterable[str]) -> float | None:
        return spend.known(sum(self.spent.get(key, 0.0) for key in sorted(keys)))

    def _entry(
        self,
        row: Any,
        number: int | None,
        time: datetime | None,
        status: str,
        reason: str | None,
        values: Mapping[str, Mapping[str, Any]],
        searches: int,
        bill: Mapping[str, Any],
    ) -> ModelEntry:
        counts = status == "ok" or status in FAILED
        answers = [self._answer(s, values.get(s.name, {}), counts) for s in self.event.fields]
        score = prediction_score(a.score for a in answers if a.score is not None)
        return ModelEntry(
            *(number, self.members[row.model_id].label, row.model_id, time, status, reason),
            answers=answers,
            score=score,
            correct=None if score is None else is_correct(score),
            search=row.setup.get("search"),
            reasoning=row.setup.get("reasoning"),
            notes=row.setup.get("notes", []),
            searches=searches,
            **bill,
        )

    def _answer(self, spec: FieldSpec, given: Mapping[str, Any], counts: bool) -> FieldAnswer:
        value, actual = given.get("value"), self.actuals.get(spec.name)
        score = field_score(value, actual, spec.scale) if counts and actual is not None else None
        return FieldAnswer(spec.name, value, given.get("confidence"), score)
