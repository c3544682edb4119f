"""Brings a ledger in step with a *home*, the folder of a user's settings and strategy files.

Several homes may share one database, but it holds one *roster*, the entrants and strategies that
take part. A home *enrols* when it writes its own roster there, so the last to enrol decides.
"""

import hashlib
import os
import socket
from collections.abc import Collection
from typing import Any

from sqlmodel import Session, col, select

from modelrank.agents.context import Fleet
from modelrank.agents.rules import follow_rules
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.settings import Home, Settings
from modelrank.ledger import health, meta, pool
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Model, Strategy
from modelrank.router import served
from modelrank.router.router import Router
from modelrank.strategies.loader import load_mandates
from modelrank.strategies.roster import sync_strategies

NO_MODELS = (
    "The pool has no models. Run `modelrank init`, or add [[models]] to modelrank.toml. "
    "`modelrank demo` needs neither."
)


def enrol(session: Session, fleet: Fleet, kind: meta.Kind, broken: Collection[str] = ()) -> None:
    """Records in the ledger which entrants and strategies take part.

    If the rules have changed, it also starts a new window, which is a period of the leaderboard
    under one set of rules.
    """
    settings = fleet.settings
    meta.claim(session, kind)
    pool.sync_pool(session, settings.pool)
    for model in settings.models:
        pool.register(session, model).local = pool.as_served(session, model).is_local
    served.update_bot_records(session, settings)
    cash = settings.strategies.starting_cash
    sync_strategies(session, fleet.mandates, cash, fleet.clock.now(), broken)
    if kind == "live":
        meta.put(session, "enrolled", files_digest(fleet))
    follow_rules(session, settings, fleet.clock.now())


def live_fleet(home: Home) -> Fleet:
    """Returns the live strategies and entrants in `home`, for a command that does a single job.

    The caller must close the fleet's ledger.
    """
    settings = home.settings()
    loaded = load_mandates(home.strategies, settings.strategies)
    for problem in loaded.problems:
        log.warning(str(problem))
    fleet = Fleet(Router(settings, Ledger(home.ledger_url)), loaded.mandates)
    with fleet.ledger.write() as session:
        refuse_displacing(session, home, fleet)
        enrol(session, fleet, "live", loaded.broken)
    return fleet


def require_models(settings: Settings) -> None:
    if not settings.pool:
        raise ModelRankError(NO_MODELS)


def place_of(home: Home) -> str:
    """Returns the prefix of the names of the workers that run on this machine from this folder."""
    folder = hashlib.sha256(os.fsencode(home.path.resolve())).hexdigest()[:6]
    return f"{socket.gethostname()}-{folder}"


def schedules(fleet: Fleet) -> dict[str, str]:
    """Returns the schedule of each enabled strategy, by the strategy's id."""
    return {name: m.front.schedule for name, m in fleet.mandates.items() if m.front.enabled}


def files_digest(fleet: Fleet) -> str:
    """Returns a digest of the settings, strategies and bots on which all workers must agree.

    It leaves out `[run]`, `[site]` and how a model is reached, which may differ between workers.
    """
    own: Any = {"run": True, "site": True, "models": {"__all__": {"api_base", "api_key_env"}}}
    settings = fleet.settings.model_dump_json(exclude=own)
    versions = [mandate.version for mandate in fleet.mandates.values()]
    versions += [f"{recipe.model} {recipe.setup}" for recipe in fleet.settings.recipes]
    return hashlib.sha256(f"{settings} {versions} {schedules(fleet)}".encode()).hexdigest()[:12]


def is_displaced(session: Session, digest: str) -> bool:
    """Returns whether the ledger's entrants and strategies came from files that no worker uses.

    `digest` identifies the caller's own files, for which the result is always False.
    """
    enrolled = meta.get(session, "enrolled")
    if enrolled == digest:
        return False
    return all(row.detail.get("files") != enrolled for row in health.reports(session, "worker"))


def refuse_displacing(session: Session, home: Home, fleet: Fleet) -> None:
    """Raises an error if this folder's settings would turn off part of a fleet that is running.

    Folders that share a database overwrite each other's list of strategies and models. A command
    that does a single piece of work must not do that to another folder's workers.
    """
    workers = health.live_workers(session, fleet.clock.now())
    others = [name for name in workers if name.rpartition("-")[0] != place_of(home)]
    if not others:
        return
    strategies = set(session.exec(select(Strategy.id).where(col(Strategy.enabled))))
    ours = [record.id for record in pool.records(session, fleet.settings.pool)]
    models = session.exec(select(Model.name).where(col(Model.in_pool), col(Model.id).not_in(ours)))
    lacking = sorted(strategies - schedules(fleet).keys()) + sorted(models)
    if lacking:
        raise ModelRankError(
            f"{others[0]} runs on this database from another home. This one would turn off "
            f"{len(lacking)} of its strategies and models, such as {lacking[0]}. "
            "Give that --home, or use another database."
        )
