"""Keeping the record: the seal, and the ledger's size."""

from modelrank.agents.context import Fleet
from modelrank.config.settings import Settings
from modelrank.fleet import disk
from modelrank.fleet.jobs import Job
from modelrank.ledger.seal import seal


def jobs(settings: Settings) -> list[Job]:
    return [Job("seal", "every 5m", _seal, once="after", order=40)]


def _seal(fleet: Fleet) -> None:
    seal(fleet.ledger)
    with fleet.ledger.write() as session:
        disk.sample_size(session, fleet.clock.now())
