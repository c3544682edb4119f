"""Which models the die may roll. Sitting out runs on real time, in a replay too."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import bindparam
from sqlmodel import Session, col, select, update

from modelrank.config.clock import iso
from modelrank.config.secrets import secret
from modelrank.config.settings import Settings
from modelrank.ledger.tables import Model
from modelrank.router import costly_calls, die

PICO = 10**12
FAILURES_BEFORE_SITTING_OUT = 5
SIT_OUT_AFTER_FAILURES = timedelta(minutes=10)
_NO_REPLIES = f"{FAILURES_BEFORE_SITTING_OUT} wakeups in a row got no reply"
CAPPED = "its own daily cap has no room"
# Every wakeup runs these, and building one costs more than running it.
_BY_NAME = select(Model).order_by(col(Model.name))
_LOCKED = select(Model).where(Model.id == bindparam("model")).with_for_update(key_share=True)
_FAILING = _LOCKED.where(Model.failures_in_a_row > 0)


@dataclass(frozen=True)
class Roll:
    model: Model
    value: float
    weights: dict[str, float]


def pool_rows(session: Session, settings: Settings) -> list[Model]:
    wanted = {(model.name, model.model) for model in settings.models}
    return [row for row in session.exec(_BY_NAME) if (row.name, row.litellm_id) in wanted]


def absence(model: Model, now: datetime) -> str | None:
    """Why the model cannot be called now, if so."""
    if model.paused:
        return f"{model.name} is paused"
    if model.out_until and model.out_until > now:
        until = iso(model.out_until.replace(microsecond=0))
        return f"{model.name} sits out until {until}: {model.out_reason}"
    return None


def usd_per_call(model: Model) -> float | None:
    return (
        model.measured_picodollars / model.measured_calls / PICO if model.measured_calls else None
    )


def weights_in_force(pool: Sequence[Model], settings: Settings, now: datetime) -> dict[str, float]:
    """Of the models present, or else of those that are merely at their caps.

    A wakeup that rolls one of those queues for it. Losing its turn could starve it every day.
    """
    weights = die.weights({model.name: usd_per_call(model) for model in pool}, settings.die)
    dear = costly_calls.too_dear(pool, settings)
    within = [model for model in pool if model.name not in dear]
    present = [model for model in within if not absence(model, now)]
    capped = [model for model in within if model.out_reason == CAPPED and not model.paused]
    return {model.name: weights[model.name] for model in present or capped}


def roll_for(pool: Sequence[Model], settings: Settings, wakeup: str, now: datetime) -> Roll | None:
    """None if every model is absent, and none merely for want of room under its cap."""
    weights = weights_in_force(pool, settings, now)
    if not weights:
        return None
    value = die.roll(settings.die.seed, wakeup)
    name = die.pick(weights, value)
    return Roll(next(model for model in pool if model.name == name), value, weights)


def sit_out(session: Session, model_id: int, until: datetime, reason: str) -> None:
    change = update(Model).where(col(Model.id) == model_id)
    session.exec(change.values(out_until=until, out_reason=reason))


def rest(session: Session, model_id: int, until: datetime | None, now: datetime) -> None:
    """Keep a model off the die until its cap has room, unless it is out for a graver reason."""
    if until and not absence(session.get_one(Model, model_id), now):
        sit_out(session, model_id, until, CAPPED)


def note_wakeup(session: Session, model_id: int, error: str | None, now: datetime) -> None:
    """Count wakeups that got no reply, so that a model that is down stops being rolled."""
    query = _FAILING if error is None else _LOCKED
    model = session.exec(query, params={"model": model_id}).first()
    if model is None:
        return
    model.failures_in_a_row = 0 if error is None else model.failures_in_a_row + 1
    if error is None and (model.out_reason or "").startswith(_NO_REPLIES):
        model.out_until = model.out_reason = None
    elif model.failures_in_a_row >= FAILURES_BEFORE_SITTING_OUT and not absence(model, now):
        model.out_until = now + SIT_OUT_AFTER_FAILURES
        model.out_reason = f"{_NO_REPLIES} ({error})"


def recall_with_keys(session: Session, settings: Settings) -> None:
    """A model that sat out for want of a key need not wait, now that it has one."""
    for row in pool_rows(session, settings):
        variable = settings.model_named(row.name).api_key_env
        if variable and secret(variable) and row.out_reason == f"{variable} is not set":
            recall(row)


def recall(model: Model) -> None:
    model.out_until, model.out_reason, model.failures_in_a_row = None, None, 0
