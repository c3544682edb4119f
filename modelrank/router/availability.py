"""Whether a model can be called now, and if not, why. The die rolls only those that can.

A model *sits out* when it is left alone until some time. That is real time, in a replay too.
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
    """Why a model cannot be called. Causes of sitting out are stored, so their values are fixed."""

    PAUSED = "paused"
    TOO_EXPENSIVE = "too expensive"  # one call may cost more than a whole day's cap
    SHORT_OF_MEMBERS = "short of members"  # a recipe lacks half of its models or more
    # The rest are causes of sitting out.
    CAPPED = "capped"  # its own daily cap has no room
    NO_KEY = "no key"
    NO_REPLIES = "no replies"
    OTHER = ""  # only time, or `resume`, ends it


@dataclass(frozen=True)
class Absence:
    """The reason why a model cannot be called now.

    `message` is for people, and names the model. `until` and `reason` are set if it sits out.
    """

    cause: Cause
    message: str
    until: datetime | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Roll:
    """A throw of the die: the entrant picked, the random `value`, and each candidate's weight."""

    model: Model
    value: float
    weights: dict[str, float]


def pool_rows(session: Session, settings: Settings) -> list[Model]:
    """Returns the ledger's records of the entrants that the die rolls."""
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
    """Returns the absence that makes a call fail, if any. The caps decide all other cases."""
    absence = _recorded(session, [row], now).get(row.name)
    if absence is None or absence.cause == Cause.CAPPED:
        return None
    return absence if absence.cause == Cause.PAUSED or RIGHTS[purpose].heeds_backoff else None


def require_present(session: Session, row: Model, purpose: str, now: datetime) -> None:
    """Raise CallFailed if the model is barred. Call it in the transaction that checks the caps."""
    if absence := barred(session, row, purpose, now):
        raise CallFailed(absence.message)
    # Its cap is about to be checked again, and a refusal undoes this with the transaction.
    backoffs.end(session, _key(row.id), Cause.CAPPED)


def _recorded(session: Session, rows: Sequence[Model], now: datetime) -> dict[str, Absence]:
    """Returns the absences that the ledger holds, which are pauses and sitting out, by name."""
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
    """Returns a message for each recipe that lacks half of its models or more, by name."""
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
    """Returns the entrants that can be called or, if none can, those that only lack room.

    A wakeup that rolls one of the latter waits for its cap. If the wakeup lost its turn instead,
    its strategy could be left out every day.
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
    """Rolls the die for a wakeup, and returns None if no entrant can be rolled.

    The entrants named in `avoiding` are rolled only if no other can be.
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
    """Makes a model sit out, unless that would hide an absence that it already has."""
    if not _recorded(session, [model], now):
        sit_out(session, model.id, until, reason, cause)


def note_capped(session: Session, model: Model, until: datetime, now: datetime) -> None:
    sit_out_unless_absent(session, model, until, "its own daily cap has no room", now, Cause.CAPPED)


def note_failure(session: Session, call: Call, failure: CallFailed, now: datetime) -> None:
    """Makes the model sit out, if its provider cannot serve it for a while."""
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
    """Ends the sitting out of each model that lacked an API key and now has one."""
    for row in model_rows(session, settings):
        variable = settings.model_named(row.name).api_key_env
        if variable and secret(variable):
            backoffs.end(session, _key(row.id), Cause.NO_KEY)


def recall(session: Session, model: Model, cause: Cause | None = None) -> None:
    """Ends a model's sitting out. Given a `cause`, it does so only if that is the cause."""
    backoffs.end(session, _key(model.id), cause)
    model.failures_in_a_row = 0


def _key(model_id: int) -> str:
    return f"model/{model_id}"
