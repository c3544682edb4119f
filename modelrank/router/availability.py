"""Which models the die may roll. Sitting out runs on real time, in a replay too."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from modelrank.config.clock import iso
from modelrank.config.entrants import Competitor
from modelrank.config.secrets import secret
from modelrank.config.settings import Settings
from modelrank.ledger import backoffs
from modelrank.ledger.tables import Model
from modelrank.ledger.tables.backoffs import Backoff
from modelrank.router import costly_calls, die, spend
from modelrank.router.failures import REFUSAL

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
    """Of the entrants that the die rolls."""
    return rows_of(session, settings.pool)


def model_rows(session: Session, settings: Settings) -> list[Model]:
    """Of the endpoints that bill, whether or not they compete."""
    return rows_of(session, settings.models)


def rows_of(session: Session, competitors: Sequence[Competitor]) -> list[Model]:
    wanted = {(each.name, each.model) for each in competitors}
    return [row for row in session.exec(_BY_NAME) if (row.name, row.litellm_id) in wanted]


def sitting_out(session: Session, pool: Sequence[Model], now: datetime) -> dict[int, Backoff]:
    """By model id."""
    ids = {_key(model.id): model.id for model in pool}
    return {ids[key]: row for key, row in backoffs.in_force(session, ids, now).items()}


def absences(session: Session, pool: Sequence[Model], now: datetime) -> dict[str, str]:
    """By name, why each of the models that cannot be called now cannot."""
    out = sitting_out(session, pool, now)
    return {m.name: reason for m in pool if (reason := absence(m, out.get(m.id)))}


def absence(model: Model, backoff: Backoff | None) -> str | None:
    if model.paused:
        return f"{model.name} is paused"
    if backoff is None:
        return None
    until = iso(backoff.until.replace(microsecond=0))
    return f"{model.name} sits out until {until}: {backoff.reason}"


def is_capped(backoff: Backoff | None) -> bool:
    """Work for such a model waits for it, where any other absence would fail it."""
    return backoff is not None and backoff.reason == CAPPED


def short_of_members(session: Session, settings: Settings, now: datetime) -> dict[str, str]:
    """By name, why each recipe that lacks half of its members or more cannot answer now."""
    if not settings.entrants:
        return {}
    absent = absences(session, model_rows(session, settings), now)
    found = {}
    for recipe in settings.recipes:
        reasons = [absent[member.name] for member in recipe.members if member.name in absent]
        if reasons and 2 * len(reasons) >= len(recipe.members):
            found[recipe.name] = f"{recipe.name} lacks members: {reasons[0]}"
    return found


def rollable(
    session: Session, pool: Sequence[Model], settings: Settings, now: datetime
) -> list[Model]:
    """The models present, or else those that are merely at their caps.

    A wakeup that rolls one of those queues for it. Losing its turn could starve it every day.
    """
    dear = costly_calls.too_dear(pool, settings)
    out = sitting_out(session, pool, now)
    left_out = dear | short_of_members(session, settings, now).keys()
    within = [model for model in pool if model.name not in left_out and not model.paused]
    present = [model for model in within if model.id not in out]
    return present or [model for model in within if is_capped(out.get(model.id))]


def roll_for(session: Session, settings: Settings, wakeup: str, now: datetime) -> Roll | None:
    pool = pool_rows(session, settings)
    of_all = die.weights({model.name: spend.per_answer(model) for model in pool}, settings.die)
    weights = {model.name: of_all[model.name] for model in rollable(session, pool, settings, now)}
    if not weights:
        return None
    value = die.roll(settings.die.seed, wakeup)
    name = die.pick(weights, value)
    return Roll(next(model for model in pool if model.name == name), value, weights)


def sit_out(session: Session, model_id: int, until: datetime, reason: str) -> None:
    backoffs.begin(session, _key(model_id), until, reason)


def sit_out_unless_absent(
    session: Session, model: Model, until: datetime, reason: str, now: datetime
) -> None:
    """For a lesser reason, which must not hide a graver one."""
    if not absences(session, [model], now):
        sit_out(session, model.id, until, reason)


def note_wakeup(session: Session, model_id: int, error: str | None, now: datetime) -> None:
    """Count wakeups that got no reply, so that a model that is down stops being rolled."""
    query = _FAILING if error is None else _LOCKED
    model = session.exec(query, params={"model": model_id}).first()
    if model is None or (error or "").startswith(REFUSAL):
        return
    if error is None:
        recall(session, model, _NO_REPLIES)
        return
    model.failures_in_a_row += 1
    if model.failures_in_a_row >= FAILURES_BEFORE_SITTING_OUT:
        until = now + SIT_OUT_AFTER_FAILURES
        sit_out_unless_absent(session, model, until, f"{_NO_REPLIES} ({error})", now)


def recall_with_keys(session: Session, settings: Settings) -> None:
    """A model that sat out for want of a key need not wait, now that it has one."""
    for row in model_rows(session, settings):
        variable = settings.model_named(row.name).api_key_env
        if variable and secret(variable):
            backoffs.end(session, _key(row.id), f"{variable} is not set")


def recall(session: Session, model: Model, because: str = "") -> None:
    """End its sitting out, or only one whose reason starts with `because`."""
    backoffs.end(session, _key(model.id), because)
    model.failures_in_a_row = 0


def _key(model_id: int) -> str:
    return f"model/{model_id}"
