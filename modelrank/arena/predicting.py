"""Asks the models about coming events, and locks their predictions.

An *entry* is the ledger's working row for one model and one event. A process takes a *hold* on the
entry while it asks the model, so that no other process pays for the same prediction. *Locking*
replaces the entry with a prediction that never changes.
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from threading import Event as Flag
from threading import Thread

from sqlalchemy.exc import DBAPIError
from sqlmodel import Session, col, select

from modelrank.arena import events
from modelrank.arena.events import CatalystEvent
from modelrank.arena.form import brief
from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.panel import Seat, ask_panel, panel_of
from modelrank.entrants.research_setup import best_setup, with_room
from modelrank.entrants.researcher import Research, Trail
from modelrank.forms.form import Json
from modelrank.ledger import meta, pool
from modelrank.ledger.database import Ledger, patiently
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.arena import ArenaEntry, ArenaPrediction
from modelrank.router import availability
from modelrank.router.budget import OverBudget
from modelrank.router.router import Router

EVENTS_PER_MODEL = 4
TRIES = 3
BETWEEN_TRIES = timedelta(minutes=15)
# A process reserves a model and event for this long, so that no other pays for the same prediction.
# It renews the hold while it works, so a hold runs out only after a crash.
HOLD = timedelta(minutes=3)
RENEW_SECONDS = 20.0
LATE = "no answer had come when the event's time did"


class Overtaken(Exception):
    """Raised to stop spending on a prediction, as when its event has come or is cancelled."""


@dataclass(frozen=True)
class _Task:
    """One model's work on one event.

    `key` identifies its calls in the ledger, and `trail` is its research so far.
    """

    event: CatalystEvent
    model: ModelSettings
    model_id: int
    key: str
    trail: Trail

    @property
    def entry_id(self) -> tuple[str, int]:
        return self.event.id, self.model_id


@dataclass(frozen=True)
class ArenaReport:
    """The result of asking one model about one event.

    If `locked`, the result is stored for good and `status` is final. Otherwise the model may be
    asked again.
    """

    event: str
    model: str
    status: str
    locked: bool = False
    reason: str | None = None


def arena_panel(settings: Settings) -> list[ModelSettings]:
    rules = settings.arena
    try:
        for name in rules.models:
            settings.model_named(name)
        return panel_of(settings, rules.panel or [x.name for x in settings.models if x.compete])
    except ModelRankError as error:
        raise ModelRankError(f"In [arena] of the settings: {error}") from None


def due(router: Router) -> list[CatalystEvent]:
    """Returns the events, not cancelled, that happen within the next `arena.lead_hours`."""
    now = router.clock.now()
    with router.ledger.read() as session:
        coming = events.all_events(session, now)
    until = now + timedelta(hours=router.settings.arena.lead_hours)
    return [event for event in coming if event.time <= until and not event.cancelled]


def tick(router: Router) -> list[ArenaReport]:
    close_past(router.ledger, router.clock.now())
    coming = due(router)
    return list(predict(router, coming, arena_panel(router.settings))) if coming else []


def predict(
    router: Router,
    asked: Sequence[CatalystEvent],
    panel: Sequence[ModelSettings],
    *,
    insist: bool = False,
) -> Iterator[ArenaReport]:
    """Asks each model about each event that it has not predicted, and yields reports as they come.

    A model whose attempt failed is asked again only after `BETWEEN_TRIES`, and is given up after
    `TRIES` failures. `insist` ignores both limits.
    """
    work = _Work(router)
    seats = []
    with events.writing(router.ledger) as session:
        now = router.clock.now()
        for model in panel:
            model_id = pool.register(session, model).id
            for event in asked:
                if _is_open(session, event, model_id, now, insist=insist):
                    key = f"arena/{event.version}/{model_id}"
                    work.asked[key] = event, model_id
                    seats.append(Seat(key, model))
    outcomes = ask_panel(router.settings, seats, work.do, per_model=EVENTS_PER_MODEL)
    Thread(target=work.renew_holds, daemon=True).start()
    try:
        with closing(outcomes):
            yield from (outcome.result for outcome in outcomes if outcome.result)
    finally:
        work.stop()


def how_to_repeat(router: Router, reports: Sequence[ArenaReport]) -> str:
    """Returns advice on how to ask again the models that have no final result yet."""
    names = {report.model for report in reports if not report.locked}
    models = [router.settings.model_named(name) for name in names]
    with router.ledger.read() as session:
        steps = ["`modelrank resume`"] if meta.is_paused(session) else []
        for row in pool.records(session, models):
            if availability.barred(session, row, "arena", router.wall.now()):
                steps.append(f"`{shlex.join(['modelrank', 'resume', '--model', row.name])}`")
    if not steps:
        return "The same command asks those again."
    return f"Mend the cause and run {' and '.join(steps)}. Then the same command asks those again."


def _is_open(
    session: Session, event: CatalystEvent, model_id: int, now: datetime, *, insist: bool
) -> bool:
    """Returns whether this model may be asked about this event now."""
    if _is_locked(session, event.id, model_id):
        return False
    entry = session.get(ArenaEntry, (event.id, model_id))
    if entry is None or insist:
        return True
    if entry.held_until:
        return entry.held_until <= now
    return entry.failures < TRIES and (entry.tried_at or now) + BETWEEN_TRIES <= now


def _is_locked(session: Session, event: str, model_id: int) -> bool:
    own = ArenaPrediction.event == event, ArenaPrediction.model_id == model_id
    return session.exec(select(ArenaPrediction.id).where(*own)).first() is not None


@dataclass
class _Work:
    """The state that the threads of one run of `predict` share.

    `asked` maps each attempt's key to its event and its model's id. `held` has the pairs of event
    and model that this run has reserved, so that no other process asks them.
    """

    router: Router
    asked: dict[str, tuple[CatalystEvent, int]] = field(default_factory=dict)
    held: set[tuple[str, int]] = field(default_factory=set)
    stopped: Flag = field(default_factory=Flag)

    def do(self, seat: Seat) -> ArenaReport | None:
        event, model_id = self.asked[seat.key]
        settings, rules = self.router.settings, self.router.settings.arena
        model = with_room(seat.model, settings)
        task = _Task(event, model, model_id, seat.key, Trail(best_setup(model, settings)))
        if refusal := self._take(task):
            return ArenaReport(event.id, model.name, "unasked", reason=refusal)
        checkpoint = partial(self._checkpoint, task)
        attempt = Attempt(self.router.answering_for(model_id), seat.key, "arena")
        limits = rules.max_searches, rules.max_rounds
        research = Research(brief(event, rules), attempt, model, *limits, task.trail, checkpoint)
        try:
            answer = research.answer()
            ending: tuple[str, str | None, Json | None]
            ending = answer.status, answer.error, answer.value
        except OverBudget as over:
            ending = "unasked", str(over), None
        except Overtaken:
            ending = "late", LATE, None
        return None if self.stopped.is_set() else patiently(lambda: self._finish(task, *ending))

    def _take(self, task: _Task) -> str | None:
        """Reserves the task's event and model, so that no two processes pay for one prediction.

        Returns None on success, and otherwise the reason that the model cannot be asked now.
        """
        event, model, model_id = task.event, task.model, task.model_id
        with events.writing(self.router.ledger) as session:
            now, current = self.router.clock.now(), events.find_event(session, event.id)
            if current.version != event.version or event.time <= now:
                return "the event has changed or passed"
            if _is_locked(session, event.id, model_id):
                return "it has just been asked elsewhere"
            entry = session.get(ArenaEntry, task.entry_id)
            entry = entry or ArenaEntry(event=event.id, model_id=model_id)
            if entry.held_until and entry.held_until > now:
                return f"another process holds it; try again after {iso(entry.held_until)}"
            session.add(entry)
            entry.tried_at, entry.held_until = now, None
            record = pool.register(session, model)
            if meta.is_paused(session):
                entry.error = "the fleet is paused"
                return entry.error
            if absence := availability.barred(session, record, "arena", self.router.wall.now()):
                if record.paused or not entry.failures:
                    entry.error = absence.message
                return absence.message
            entry.held_until = now + HOLD
            task.trail.keys = list(entry.keys)
            task.trail.searches = [s for s in entry.searches if s["key"].startswith(f"{task.key}/")]
            self.held.add(task.entry_id)
        return None

    def _checkpoint(self, task: _Task) -> None:
        """Saves the research and renews the task's reservation, or raises Overtaken to stop."""
        with events.writing(self.router.ledger) as session:
            now, event = self.router.clock.now(), events.find_event(session, task.event.id)
            entry = session.get(ArenaEntry, task.entry_id)
            if entry is not None:
                _keep(entry, task.trail)
                if not self.stopped.is_set():
                    entry.held_until = now + HOLD
        if entry is None or self.stopped.is_set() or event.cancelled or event.time <= now:
            raise Overtaken

    def _finish(
        self, task: _Task, status: str, error: str | None, prediction: Json | None
    ) -> ArenaReport:
        """Stores how the attempt ended, and makes that final if it was valid, invalid or late."""
        name = task.model.name
        with events.writing(self.router.ledger) as session:
            now, event = self.router.clock.now(), events.find_event(session, task.event.id)
            entry = session.get(ArenaEntry, task.entry_id)
            self.held.discard(task.entry_id)
            if entry is None:
                return ArenaReport(event.id, name, "late", True, "its entry was closed meanwhile")
            if events.is_backdated(events.versions(session, event.id)):
                status, error, prediction = "unasked", "the event was moved into the past", None
            elif status in ("ok", "invalid") and event.time <= now:
                status, error, prediction = "late", LATE, None
            elif status == "late" and event.time > now:
                status, error = "unasked", "the event was cancelled"
            _keep(entry, task.trail)
            entry.status, entry.error, entry.held_until, entry.tried_at = status, error, None, now
            entry.failures += status == "error"
            if locked := status in ("ok", "invalid", "late"):
                _lock(session, entry, task.event.version, now, prediction)
        if locked:
            events.seal_arena(self.router.ledger)
        return ArenaReport(event.id, name, status, locked, error)

    def renew_holds(self) -> None:
        while not self.stopped.wait(RENEW_SECONDS):
            # A database error is ignored, since the next renewal may succeed.
            with suppress(DBAPIError):
                self._hold_until(self.router.clock.now() + HOLD)

    def stop(self) -> None:
        """Stops the work and releases its unfinished tasks, so they can be resumed at once."""
        self.stopped.set()
        self._hold_until(None)

    def _hold_until(self, time: datetime | None) -> None:
        if self.held:
            with events.writing(self.router.ledger) as session:
                for entry_id in list(self.held):
                    if (entry := session.get(ArenaEntry, entry_id)) and entry.held_until:
                        entry.held_until = time


def _keep(entry: ArenaEntry, trail: Trail) -> None:
    """Copies a model's research so far (its setup, call keys and searches) into its entry."""
    setup = trail.setup
    had = {"search": setup.search, "reasoning": setup.reasoning, "notes": list(setup.notes)}
    entry.setup = had | {"count": trail.count}
    entry.keys, entry.searches = list(trail.keys), list(trail.searches)


def _lock(
    session: Session, entry: ArenaEntry, version: int, now: datetime, prediction: Json | None
) -> None:
    """Replaces the working entry with a final row. `prediction` is None without an answer."""
    calls = select(Call.id).where(col(Call.key).in_(entry.keys)).order_by(col(Call.id))
    setup = dict(entry.setup)
    answers = dict(prediction or {})
    rationale = answers.pop("rationale", "")
    row = ArenaPrediction(
        time=now,
        event=entry.event,
        model_id=entry.model_id,
        version_id=version,
        status=entry.status,
        error=entry.error,
        answers=answers,
        rationale=rationale,
        search_count=setup.pop("count", 0),
        setup=setup,
        searches=[{k: v for k, v in each.items() if k != "key"} for each in entry.searches],
        call_ids=list(session.exec(calls)),
    )
    session.add(row)
    session.delete(entry)


def close_past(ledger: Ledger, now: datetime) -> None:
    """Stores a final result, with no answer, for each unfinished prediction of a past event.

    One that a process still works on is skipped. Cancelling an event or moving it into the past may
    be a mistake, so neither makes anything final.
    """
    with ledger.read() as session:
        if session.exec(select(ArenaEntry.event)).first() is None:
            return
    any_locked = False
    with events.writing(ledger) as session:
        for entry in session.exec(select(ArenaEntry)).all():
            versions = events.versions(session, entry.event)
            newest = versions[-1]
            is_over = newest.happens_at <= now and not newest.cancelled
            is_idle = (entry.held_until or now) <= now
            if is_over and is_idle and not events.is_backdated(versions):
                entry.error = entry.error or "its worker stopped before it had answered"
                _lock(session, entry, newest.id, now, None)
                any_locked = True
    if any_locked:
        events.seal_arena(ledger)
