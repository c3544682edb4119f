"""Keeps track of the entrants in the ledger: their records, their labels, and which compete now.

The *pool* is the entrants that can be drawn to answer. A *record* is a row of `models`, to which
answers are credited. An entrant starts a new record when its name is pointed at another model id,
when its *setup* changes (its `params`, or a bot's code), or when another model answers in its
place; see `router.served`. Going back resumes the earlier record. A record's *label* is the name
that boards show for it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from modelrank.config.entrants import SERVICE, UNMETERED, Competitor, Recipe
from modelrank.config.models import ModelSettings
from modelrank.ledger import meta
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Model

C = TypeVar("C", ModelSettings, Competitor)
RECORDED = "recorded"
"""The model id given to forecasters whose answers a replay reads from a file."""
_ALL = select(Model).order_by(col(Model.id))
_NAMED = _ALL.where(Model.name == bindparam("name"))


@dataclass(frozen=True)
class Member:
    """What boards and exports need to know about one entrant's record."""

    label: str
    litellm_id: str
    local: bool
    in_pool: bool
    setup: str | None = None
    served: str | None = None

    @property
    def states_own_cost(self) -> bool:
        """Returns whether the entrant is a service or a bot whose spending we cannot meter."""
        return self.litellm_id.startswith((f"{SERVICE}:", f"{UNMETERED}:"))


def is_record_of(row: Model, model: Competitor) -> bool:
    """Returns whether `row` is the record that this entrant's answers are now credited to.

    The setup (a model's `params`, or a digest of a bot's code) must match if it is known. A record
    that has not yet run matches any setup. A bot whose code cannot be found matches the record
    under which it competes now.
    """
    if row.superseded or row.name != model.name:
        return False
    if row.litellm_id != model.model:
        return row.setup is None and isinstance(model, Recipe) and row.litellm_id == model.first_id
    setup = model.setup
    return row.setup in (None, setup) or (setup is None and row.in_pool)


def records(session: Session, models: Sequence[Competitor]) -> list[Model]:
    """Returns these entrants' current records in name order, skipping entrants that have none."""
    rows = session.exec(_ALL).all()
    found = (_record_among(rows, model) for model in sorted(models, key=lambda x: x.name))
    return [row for row in found if row]


def register(session: Session, model: Competitor) -> Model:
    """Returns the row to which the entrant's answers are now credited. If it has none, one is
    added, marked as not competing.
    """
    row = _record_among(_named(session, model.name), model)
    if row is None:
        lock(session, "roster")
        namesakes = _named(session, model.name)
        row = _record_among(namesakes, model) or _add(session, model, namesakes)
    if row.setup is None:
        row.litellm_id, row.setup = model.model, model.setup
    return row


def as_served(session: Session, model: C) -> C:
    """Returns the model's settings, changed to hosted if a reply has shown that it is not local."""
    if not (isinstance(model, ModelSettings) and model.is_local):
        return model
    rows = _named(session, model.name)
    is_hosted = any(row.hosted and row.litellm_id == model.model for row in rows)
    return model.as_hosted() if is_hosted else model


def sync_pool(session: Session, models: Sequence[Competitor]) -> None:
    """Marks exactly these entrants as competing, adds any rows they lack, and updates labels."""
    lock(session, "roster")
    for model in models:
        register(session, model).local = as_served(session, model).is_local
    rows = session.exec(_ALL).all()
    for row, member in zip(rows, _members(rows, models), strict=True):
        row.label, row.in_pool = member.label, member.in_pool


def relabel(session: Session, models: Sequence[Competitor]) -> None:
    """Updates the names that boards show to suit these entrants, without changing who is marked as
    competing.
    """
    rows = session.exec(_ALL).all()
    for row, member in zip(rows, _members(rows, models), strict=True):
        row.label = member.label


def members(session: Session, models: Sequence[Competitor] = ()) -> dict[int, Member]:
    """Returns a description of every stored entrant, past or present, by its row's id.

    `models` are those that compete in today's settings, which count even before a fleet has run
    with them. If there are none, or the ledger replayed forecasts from a file, the entrants that
    last ran are taken as competing.
    """
    rows = session.exec(_ALL).all()
    if models and meta.get(session, "pool") != RECORDED:
        return dict(zip((row.id for row in rows), _members(rows, models), strict=True))
    return {row.id: _as_stored(row) for row in rows}


def alike(session: Session, record: Model) -> list[Model]:
    """Returns the superseded records with the same name, model id and setup, oldest first.

    They date from times when the provider answered these settings with a different model.
    """
    settings = record.litellm_id, record.setup
    rows = _named(session, record.name)
    return [x for x in rows if x.superseded and (x.litellm_id, x.setup) == settings]


def supersede(session: Session, old: Model, earlier: Model | None, substitute: str | None) -> Model:
    """Retires the record `old`, and returns the record that takes its place in the pool.

    That is `earlier` if it is given, or else a new record whose answers come from `substitute`.
    """
    same = old.model_dump(include={"name", "litellm_id", "setup", "local"})
    new = earlier or Model(**same, substitute=substitute, label="")
    new.superseded, new.in_pool, new.paused = False, old.in_pool, old.paused
    old.superseded, old.in_pool = True, False
    new.label, old.label = _short_label(new), _full_label(old)
    session.add(new)
    session.flush()
    return new


def _named(session: Session, name: str) -> Sequence[Model]:
    return session.exec(_NAMED, params={"name": name}).all()


def _record_among(rows: Sequence[Model], model: Competitor) -> Model | None:
    return next((row for row in rows if is_record_of(row, model)), None)


def _add(session: Session, model: Competitor, namesakes: Sequence[Model]) -> Model:
    row = Model(
        name=model.name,
        litellm_id=model.model,
        setup=model.setup,
        label=model.name,
        local=model.is_local,
        in_pool=False,
        # An edit to a paused model must not start to spend on it again.
        paused=any(x.paused and x.in_pool and x.litellm_id == model.model for x in namesakes),
    )
    if namesakes:
        row.label = _full_label(row)
    session.add(row)
    session.flush()
    return row


def _members(rows: Sequence[Model], models: Sequence[Competitor]) -> list[Member]:
    """Returns a `Member` for each row, with an id added to any label that would repeat."""
    current = {model.name: _record_among(rows, model) for model in models}
    found = []
    seen: Counter[str] = Counter()
    for row in rows:
        in_pool = current.get(row.name) is row
        label = row.label
        if row.name in current:
            label = _short_label(row) if in_pool else _full_label(row)
        seen[label] += 1
        label += f" #{row.id}" if seen[label] > 1 else ""
        found.append(replace(_as_stored(row), label=label, in_pool=in_pool))
    return found


def _as_stored(row: Model) -> Member:
    return Member(row.label, row.litellm_id, row.local, row.in_pool, row.setup, row.served)


def _short_label(row: Model) -> str:
    return f"{row.name} (served by {row.substitute})" if row.substitute else row.name


def _full_label(row: Model) -> str:
    served_by = row.substitute and f"served by {row.substitute}"
    return f"{row.name} ({', '.join(filter(None, [row.litellm_id, row.setup, served_by]))})"
