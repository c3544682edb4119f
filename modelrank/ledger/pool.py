"""Which models are in the pool, and what each is called."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from modelrank.config.entrants import SERVICE, UNMETERED, Competitor
from modelrank.config.models import ModelSettings
from modelrank.ledger import meta
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Model

C = TypeVar("C", ModelSettings, Competitor)
RECORDED = "recorded"
"""The model id of a tape's recorded forecasters."""
_NAMED = select(Model).where(
    Model.name == bindparam("name"), Model.litellm_id == bindparam("model")
)


@dataclass(frozen=True)
class Member:
    label: str
    litellm_id: str
    local: bool
    in_pool: bool

    @property
    def states_own_cost(self) -> bool:
        return self.litellm_id.startswith((f"{SERVICE}:", f"{UNMETERED}:"))


def register(session: Session, model: Competitor) -> Model:
    """The row of a name and model id, added outside the pool if it is new."""
    named = {"name": model.name, "model": model.model}
    row = session.exec(_NAMED, params=named).first()
    if row is None:
        lock(session, "roster")
        row = session.exec(_NAMED, params=named).first()
    if row is None:
        taken = session.exec(select(Model.id).where(Model.name == model.name)).first()
        label = f"{model.name} ({model.model})" if taken else model.name
        row = Model(
            name=model.name,
            litellm_id=model.model,
            label=label,
            local=model.is_local,
            in_pool=False,
        )
        session.add(row)
        session.flush()
    return row


def as_served(session: Session, model: C) -> C:
    """Its settings, but hosted if they say local and one of its replies has shown otherwise."""
    if not (isinstance(model, ModelSettings) and model.is_local):
        return model
    row = session.exec(_NAMED, params={"name": model.name, "model": model.model}).first()
    return model.as_hosted() if row and row.hosted else model


def sync_pool(session: Session, models: Sequence[Competitor]) -> None:
    lock(session, "roster")
    for model in models:
        register(session, model).local = as_served(session, model).is_local
    for row in session.exec(select(Model).order_by(col(Model.id))):
        member = _member(row, models)
        row.label, row.in_pool = member.label, member.in_pool


def members(session: Session, models: Sequence[Competitor] = ()) -> dict[int, Member]:
    """Every model on record, by id.

    `models` is the pool of today's settings, which counts even before a fleet has run with it.
    Without one, or for a recorded tape, the pool is the one that last ran.
    """
    rows = session.exec(select(Model).order_by(col(Model.id))).all()
    if models and meta.get(session, "pool") != RECORDED:
        return {row.id: _member(row, models) for row in rows}
    return {row.id: Member(row.label, row.litellm_id, row.local, row.in_pool) for row in rows}


def _member(row: Model, models: Sequence[Competitor]) -> Member:
    holder = next((model.model for model in models if model.name == row.name), None)
    if holder is None:
        return Member(row.label, row.litellm_id, row.local, in_pool=False)
    current = holder == row.litellm_id
    label = row.name if current else f"{row.name} ({row.litellm_id})"
    return Member(label, row.litellm_id, row.local, in_pool=current)
