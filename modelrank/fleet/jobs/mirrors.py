"""Defines the jobs that update markets copied from other exchanges, and prune their old prices."""

from modelrank.agents.context import Fleet
from modelrank.config.logs import log
from modelrank.config.settings import Settings
from modelrank.fleet.jobs import Job
from modelrank.mirrors.sync import NO_ANSWER, addresses, sync_mirrors
from modelrank.mirrors.thinning import thin_quotes


def sync(fleet: Fleet) -> None:
    synced = sync_mirrors(fleet.ledger, fleet.settings, fleet.clock)
    if not any(source.answered for source in synced):
        log.warning(NO_ANSWER)


def thin(fleet: Fleet) -> None:
    thin_quotes(fleet.ledger, fleet.clock.now())


def jobs(settings: Settings) -> list[Job]:
    if not addresses(settings):
        return []
    return [
        Job("mirrors", settings.mirrors.schedule, sync, once="before", order=10),
        Job("thin-quotes", "every 6h", thin, once="after", order=95),
    ]
