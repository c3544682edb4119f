"""Says whether a model can be called now, and draws one at random from those that can.

A model *sits out* when it is not called until some later time, as after repeated failures. That
time is on the real clock, even in a replay of past markets. To *roll the die* is to make the random
draw, and a *wakeup* is the turn of a strategy that it is made for.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import Session, select

from modelrank.config.clock import iso
from modelrank.config.secrets import secret
from modelrank.config.settings import Settings
from modelrank.ledger import backoffs
from modelrank.ledger.pool import records
from modelrank.ledger.tables import Call, Model
from modelrank.router import costly_calls, die, spend
from modelrank.router.failures import CallFailed, Fault
from modelrank.router.purposes import RIGHTS
from modelrank.router.request import Answer

FAILURES_BEFORE_SITTING_OUT = 5
SIT_OUT_AFTER_FAILURES = timedelta(minutes=10)
# These statements are built once, since every wakeup runs them and building one is slow.
_LOCKED = select(Model).where(Model.id == bindparam("model")).with_for_update(key_share=True)
_FAILING = _LOCKED.where(Model.failures_in_a_row > 0)


class Cause(StrEnum):
    """Why a model cannot be called. Some of these values are stored, so do not reword them."""

    PAUSED = "paused"
    TOO_EXPENSIVE = "too expensive"  # one call may cost more than a whole day's cap
    # The entrant is built of models, as an ensemble is, and half or more of them are absent.
    SHORT_OF_MEMBERS = "short of members"
    # With each of the remaining causes, the model is not called until a stored time.
    CAPPED = "capped"  # its own daily cap has no room
    NO_KEY = "no key"
    NO_REPLIES = "no replies"
    OTHER = ""  # lasts until its time is up, or until `modelrank resume` is run


@dataclass(frozen=True)
class Absence:
    """The reason why a model cannot be called now.

    `message` is for people, and names the model. `until` and `reason` are set if the absence ends
    by itself at a known time.
    """

    cause: Cause
    message: str
    until: datetime | None = None
    reason: str | None = None

    def bars(self, purpose: str) -> bool:
        """Returns whether this absence makes a call of that purpose fail at once.

        A pause always does. A wait after failures does unless the purpose ignores such waits. A
        full daily cap never does, since the budget's check makes that call wait instead.
        """
        if self.cause == Cause.CAPPED:
            return False
        return self.cause == Cause.PAUSED or RIGHTS[purpose].heeds_backoff


@dataclass(frozen=True)
class Roll:
    """One weighted random draw: the entrant picked, the random `value`, and everyone's weight."""

    model: Model
    value: float
    weights: dict[str, float]


def pool_rows(session: Session, settings: Settings) -> list[Model]:
    """Returns the database rows of the entrants that compete."""
    return records(session, settings.pool)


def model_rows(session: Session, settings: Settings) -> list[Model]:
    """Returns the ledger's records of all `[[models]]`, whether or not they compete."""
    return records(session, settings.models)


def absences(
    session: Session, settings: Settings, rows: Sequence[Model], now: datetime
) -> dict[str, Absence]:
    """Returns the most serious absence of each of these entrants that has one, by name."""
    found = _recorded(session, rows, now)
    short = _short_of_members(session, settings, now)
    for row in rows:
        if row.name in found and found[row.name].cause != Cause.CAPPED:
            continue
        if row.name in short:
            found[row.name] = Absence(Cause.SHORT_OF_MEMBERS, short[row.name])
        elif why := costly_calls.why_too_expensive(row, settings):
            found[row.name] = Absence(Cause.TOO_EXPENSIVE, why)
    return found


def barred(session: Session, row: Model, purpose: str, now: datetime) -> Absence | None:
    """Returns the absence that makes a call of this purpose fail at once, or None."""
    absence = _recorded(session, [row], now).get(row.name)
    return absence if absence and absence.bars(purpose) else None


def require_present(session: Session, row: Model, purpose: str, now: datetime) -> None:
    """Raises CallFailed if the model is paused, or is being left alone after failures.

    Call it in the transaction that checks the spending caps.
    """
    absence = _recorded(session, [row], now).get(row.name)
    if absence and absence.bars(purpose):
        raise CallFailed(absence.message)
    if absence and absence.cause == Cause.CAPPED:
        # The mark that the model's own daily cap is full is cleared, since the cap is checked next.
        # If it is still full, the transaction is rolled back and the mark stays.
        backoffs.end(session, _key(row.id), Cause.CAPPED)


def _recorded(session: Session, rows: Sequence[Model], now: datetime) -> dict[str, Absence]:
    """Returns, by name, the absences that are stored: pauses, and waits until a set time."""
    out = backoffs.in_force(session, [_key(row.id) for row in rows], now)
    found = {}
    for row in rows:
        if row.paused:
            found[row.name] = Absence(Cause.PAUSED, f"{row.name} is paused")
        elif backoff := out.get(_key(row.id)):
            until = iso(backoff.until.replace(microsecond=0))
            message = f"{row.name} sits out until {until}: {backoff.reason}"
            found[row.name] = Absence(Cause(backoff.code), message, backoff.until, backoff.reason)
    return found


def _short_of_members(session: Session, settings: Settings, now: datetime) -> dict[str, str]:
    """Returns, by name, a message for each entrant with half or more of its models absent."""
    if not settings.entrants:
        return {}
    absent = _recorded(session, model_rows(session, settings), now)
    found = {}
    for recipe in settings.recipes:
        lacking = [absent[member.name] for member in recipe.members if member.name in absent]
        if lacking and 2 * len(lacking) >= len(recipe.members):
            found[recipe.name] = f"{recipe.name} lacks members: {lacking[0].message}"
    return found


def rollable(
    session: Session, pool: Sequence[Model], settings: Settings, now: datetime
) -> list[Model]:
    """Returns the entrants that can be called or, if none can, those held back only by a cap.

    A strategy that draws one of the latter waits until the daily spending cap has room. If it lost
    its turn instead, it could be left out every day.
    """
    absent = absences(session, settings, pool, now)
    if present := [row for row in pool if row.name not in absent]:
        return present
    left_out = costly_calls.too_expensive(pool, settings)
    capped = [row for row in pool if absent[row.name].cause in (Cause.CAPPED, Cause.TOO_EXPENSIVE)]
    return [row for row in capped if row.name not in left_out]


def roll_for(
    session: Session, settings: Settings, wakeup: str, now: datetime, avoiding: Collection[str] = ()
) -> Roll | None:
    """Draws the entrant for one turn of a strategy, or returns None if none is available.

    The draw is random, and favours cheap entrants. Those named in `avoiding` are drawn only if no
    other is available.
    """
    pool = pool_rows(session, settings)
    of_all = die.weights({model.name: spend.per_answer(model) for model in pool}, settings.die)
    weights = {model.name: of_all[model.name] for model in rollable(session, pool, settings, now)}
    weights = {name: x for name, x in weights.items() if name not in avoiding} or weights
    if not weights:
        return None
    value = die.roll(settings.die.seed, wakeup)
    name = die.pick(weights, value)
    return Roll(next(model for model in pool if model.name == name), value, weights)


def sit_out(
    session: Session, model_id: int, until: datetime, reason: str, cause: Cause = Cause.OTHER
) -> None:
    backoffs.begin(session, _key(model_id), until, reason, cause)


def sit_out_unless_absent(
    session: Session,
    model: Model,
    until: datetime,
    reason: str,
    now: datetime,
    cause: Cause = Cause.OTHER,
) -> None:
    """Stops calls to a model until `until`, unless it is already paused or stopped.

    The earlier reason would otherwise be hidden by this one.
    """
    if not _recorded(session, [model], now):
        sit_out(session, model.id, until, reason, cause)


def note_capped(session: Session, model: Model, until: datetime, now: datetime) -> None:
    sit_out_unless_absent(session, model, until, "its own daily cap has no room", now, Cause.CAPPED)


def note_failure(session: Session, call: Call, failure: CallFailed, now: datetime) -> None:
    """Stops calls to the model for a while, if the failure is one that will last."""
    is_lasting = failure.retry_after and not failure.retry
    if is_lasting and call.model_id and RIGHTS[call.purpose].heeds_backoff:
        until = now + backoffs.asked_for(failure.retry_after)
        cause = Cause.NO_KEY if Fault.NO_KEY in failure.faults else Cause.OTHER
        sit_out(session, call.model_id, until, str(failure), cause)


def note_attempt(session: Session, model_id: int, answer: Answer[Any], now: datetime) -> None:
    """Count attempts that got no reply, so that an entrant that is down stops being asked."""
    if answer.status == "unasked" or Fault.CONTENT in answer.faults:
        return
    has_failed = answer.status == "error"
    model = session.exec(_LOCKED if has_failed else _FAILING, params={"model": model_id}).first()
    if model is None:
        return
    if not has_failed:
        recall(session, model, Cause.NO_REPLIES)
        return
    model.failures_in_a_row += 1
    if model.failures_in_a_row >= FAILURES_BEFORE_SITTING_OUT:
        until = now + SIT_OUT_AFTER_FAILURES
        reason = f"{FAILURES_BEFORE_SITTING_OUT} wakeups in a row got no reply ({answer.error})"
        sit_out_unless_absent(session, model, until, reason, now, Cause.NO_REPLIES)


def recall_with_keys(session: Session, settings: Settings) -> None:
    """Allows calls again to each model that was stopped for lack of an API key and has one now."""
    for row in model_rows(session, settings):
        variable = settings.model_named(row.name).api_key_env
        if variable and secret(variable):
            backoffs.end(session, _key(row.id), Cause.NO_KEY)


def recall(session: Session, model: Model, cause: Cause | None = None) -> None:
    """Allows calls to a model again, and resets its count of failures in a row.

    Given a `cause`, calls are allowed again only if that is why they were stopped.
    """
    backoffs.end(session, _key(model.id), cause)
    model.failures_in_a_row = 0


def _key(model_id: int) -> str:
    return f"model/{model_id}"
