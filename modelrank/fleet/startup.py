"""Bringing a ledger in step with the settings and the mandates."""

from collections.abc import Collection

from sqlmodel import Session

from modelrank.agents.context import Fleet
from modelrank.agents.rules import changed_rules, rule_digests
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.settings import Home, Settings
from modelrank.fleet import homes
from modelrank.ledger import meta, pool, windows
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Window
from modelrank.router.router import Router
from modelrank.strategies.loader import load_mandates
from modelrank.strategies.roster import sync_strategies

NO_MODELS = (
    "The pool has no models. Run `modelrank init`, or add [[models]] to modelrank.toml. "
    "`modelrank demo` needs neither."
)


def enrol(session: Session, fleet: Fleet, kind: meta.Kind, broken: Collection[str] = ()) -> None:
    """Record the pool and the strategies, and open the first window."""
    settings = fleet.settings
    meta.claim(session, kind)
    pool.sync_pool(session, settings.pool)
    for model in settings.models:
        pool.register(session, model).local = pool.as_served(session, model).is_local
    cash = settings.strategies.starting_cash
    sync_strategies(session, fleet.mandates, cash, fleet.clock.now(), broken)
    if kind == "live":
        homes.note_enrolled(session, fleet)
    check_window(session, fleet)


def check_window(session: Session, fleet: Fleet) -> None:
    existing = windows.all_windows(session)
    if not existing:
        rules = rule_digests(fleet.settings)
        session.add(Window(start=fleet.clock.now(), reason="The first window.", rules=rules))
    elif changed := changed_rules(existing[-1].rules, fleet.settings):
        log.warning(
            f"A new window is due: {' and '.join(changed)} changed since this one began. "
            'Start one with `modelrank window new --reason "..."`.'
        )


def live_fleet(home: Home) -> Fleet:
    """The fleet of a live home, for commands that do one piece of its work. Close its ledger."""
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
