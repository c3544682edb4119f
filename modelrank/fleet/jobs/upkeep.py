"""Defines the jobs that close, pay and assign markets, and keep the ledger correct and tidy."""

from sqlmodel import Session, col, select

from modelrank.agents.context import Fleet
from modelrank.config.settings import Settings
from modelrank.fleet.jobs import Job
from modelrank.ledger import disk, health
from modelrank.ledger.seal import seal
from modelrank.ledger.tables import Health, Market
from modelrank.market import listings, resolution
from modelrank.router.reconcile import reconcile
from modelrank.strategies.assignments import assign_markets, forget_near_misses


def jobs(settings: Settings) -> list[Job]:
    return [
        Job("close", "every 1m", close, once="before", order=80),
        Job("payouts", "every 1m", pay, once="before", order=90),
        Job("assign", "every 5m", assign, once="before", order=99),
        Job("reconcile", "every 1h", _reconcile, once="after", order=30),
        Job("seal", "every 5m", _seal, once="after", order=40),
        Job("prune", "every 10m", prune, once="after", order=99),
    ]


def close(fleet: Fleet) -> None:
    with fleet.ledger.write() as session:
        listings.close_due(session, fleet.clock.now())


def pay(fleet: Fleet) -> None:
    with fleet.ledger.read() as session:
        due = resolution.payable(session, fleet.clock.now())
    for market in due:
        with fleet.ledger.write() as session:
            resolution.pay(session, market, fleet.clock.now())


def assign(fleet: Fleet) -> None:
    with fleet.ledger.write() as session:
        assign_markets(session, fleet.matcher, fleet.clock.now())


def assignment_is_due(session: Session, fleet: Fleet) -> bool:
    """Returns whether `assign`, the job that gives markets to strategies, should run early.

    That is so if an open market has not been matched against the current strategies. After the job
    has failed, it returns False, so that a broken job runs only on its schedule.
    """
    stale = col(Market.matched_with).is_distinct_from(fleet.matcher.digest)
    if not session.exec(select(Market.id).where(Market.status == "open", stale).limit(1)).first():
        return False
    return not health.is_failing(session.get(Health, ("job", "assign")))


def prune(fleet: Fleet) -> None:
    # Imported late: whoever only lists the jobs should not wait for DBOS.
    from modelrank.fleet.live.engine import forget_finished

    forget_finished()
    with fleet.ledger.write() as session:
        forget_near_misses(session)


def _reconcile(fleet: Fleet) -> None:
    """Corrects the costs of calls from the spend log of a LiteLLM proxy."""
    reconcile(fleet.ledger, fleet.settings, fleet.router.wall.now())


def _seal(fleet: Fleet) -> None:
    """Adds new rows to the chain of hashes that reveals edits, and records the ledger's size."""
    seal(fleet.ledger)
    with fleet.ledger.write() as session:
        disk.sample_size(session, fleet.clock.now())
