"""Bringing a ledger in step with the settings and the mandates."""

from collections.abc import Collection

from sqlmodel import Session

from modelrank.agents.context import Fleet
from modelrank.agents.rules import follow_rules
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.settings import Home, Settings
from modelrank.fleet import homes
from modelrank.ledger import meta, pool
from modelrank.ledger.database import Ledger
from modelrank.router import served
from modelrank.router.router import Router
from modelrank.strategies.loader import load_mandates
from modelrank.strategies.roster import sync_strategies

NO_MODELS = (
    "The pool has no models. Run `modelrank init`, or add [[models]] to modelrank.toml. "
    "`modelrank demo` needs neither."
)


def enrol(session: Session, fleet: Fleet, kind: meta.Kind, broken: Collection[str] = ()) -> None:
    """Records the entrants and strategies in the ledger, and opens a window if the
    rules changed.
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
        homes.note_enrolled(session, fleet)
    follow_rules(session, settings, fleet.clock.now())


def live_fleet(home: Home) -> Fleet:
    """Returns a live home's fleet, for a command that does one piece of its work.

    The caller must close the fleet's ledger.
    """
    settings = home.settings()
    loaded = load_mandates(home.strategies, settings.strategies)
    for problem in loaded.problems:
        log.warning(str(problem))
    fleet = Fleet(Router(settings, Ledger(home.ledger_url)), loaded.mandates)
    with fleet.ledger.write() as session:
        homes.refuse_displacing(session, home, fleet)
        enrol(session, fleet, "live", loaded.broken)
    return fleet


def require_models(settings: Settings) -> None:
    if not settings.pool:
        raise ModelRankError(NO_MODELS)
