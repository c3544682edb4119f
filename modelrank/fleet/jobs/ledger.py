"""The jobs that seal the ledger, sample its size, and correct costs from a proxy's spend log."""

from modelrank.agents.context import Fleet
from modelrank.config.settings import Settings
from modelrank.fleet.jobs import Job
from modelrank.ledger import disk
from modelrank.ledger.seal import seal
from modelrank.router.reconcile import reconcile


def jobs(settings: Settings) -> list[Job]:
    return [
        Job("reconcile", "every 1h", _reconcile, once="after", order=30),
        Job("seal", "every 5m", _seal, once="after", order=40),
    ]


def _reconcile(fleet: Fleet) -> None:
    reconcile(fleet.ledger, fleet.settings, fleet.router.wall.now())


def _seal(fleet: Fleet) -> None:
    seal(fleet.ledger)
    with fleet.ledger.write() as session:
        disk.sample_size(session, fleet.clock.now())
