"""Defines the job that stores a snapshot of the leaderboard."""

from modelrank.agents.context import Fleet
from modelrank.config.settings import Settings
from modelrank.fleet.jobs import Job
from modelrank.leaderboard import snapshots
from modelrank.ledger.seal import seal


def jobs(settings: Settings) -> list[Job]:
    return [Job("leaderboard", settings.leaderboard.schedule, publish, once="after", order=90)]


def publish(fleet: Fleet) -> str:
    """Stores a snapshot of the leaderboard, and returns the address by which it is cited.

    New rows are first added to the ledger's chain of hashes, which shows any later change to them.
    The snapshot holds the newest hash.
    """
    head = seal(fleet.ledger)
    return snapshots.refresh(fleet.ledger, fleet.settings, fleet.clock.now(), head).address
