"""Handles several homes that share one database.

The database holds one *roster*, the entrants and strategies that take part. A home *enrols* when it
writes its own roster there, so the home that enrolled last decides.
"""

import hashlib
import os
import socket
from typing import Any

from sqlmodel import Session, col, select

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Home
from modelrank.ledger import health, meta
from modelrank.ledger.pool import records
from modelrank.ledger.tables import Health, Model, Strategy


def place_of(home: Home) -> str:
    """Returns a name for this machine and home, with which the names of its workers begin."""
    folder = hashlib.sha256(os.fsencode(home.path.resolve())).hexdigest()[:6]
    return f"{socket.gethostname()}-{folder}"


def schedules(fleet: Fleet) -> dict[str, str]:
    """Returns the schedule of each enabled strategy, by the strategy's id."""
    return {name: m.front.schedule for name, m in fleet.mandates.items() if m.front.enabled}


def files_digest(fleet: Fleet) -> str:
    """Returns a digest of the settings, mandates and bots on which all workers must agree.

    It leaves out `[run]`, `[site]` and how a model is reached, which may differ between workers.
    """
    own: Any = {"run": True, "site": True, "models": {"__all__": {"api_base", "api_key_env"}}}
    settings = fleet.settings.model_dump_json(exclude=own)
    versions = [mandate.version for mandate in fleet.mandates.values()]
    versions += [f"{recipe.model} {recipe.setup}" for recipe in fleet.settings.recipes]
    return hashlib.sha256(f"{settings} {versions} {schedules(fleet)}".encode()).hexdigest()[:12]


def note_enrolled(session: Session, fleet: Fleet) -> None:
    meta.put(session, "enrolled", files_digest(fleet))


def is_displaced(session: Session, digest: str) -> bool:
    """Returns whether the roster now comes from files other than `digest` that no worker uses."""
    enrolled = meta.get(session, "enrolled")
    if enrolled == digest:
        return False
    details = session.exec(select(Health.detail).where(Health.kind == "worker"))
    return all(detail.get("files") != enrolled for detail in details)


def refuse_displacing(session: Session, home: Home, fleet: Fleet) -> None:
    """Raises an error if enrolling this home would turn off part of another home's running fleet.

    It is for commands that do a single piece of work, which must not disturb a fleet.
    """
    workers = health.live_workers(session, fleet.clock.now())
    others = [name for name in workers if name.rpartition("-")[0] != place_of(home)]
    if not others:
        return
    strategies = set(session.exec(select(Strategy.id).where(col(Strategy.enabled))))
    ours = [record.id for record in records(session, fleet.settings.pool)]
    pool = session.exec(select(Model.name).where(col(Model.in_pool), col(Model.id).not_in(ours)))
    lacking = sorted(strategies - schedules(fleet).keys()) + sorted(pool)
    if lacking:
        raise ModelRankError(
            f"{others[0]} runs on this database from another home. This one would turn off "
            f"{len(lacking)} of its strategies and models, such as {lacking[0]}. "
            "Give that --home, or use another database."
        )
