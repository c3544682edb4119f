"""Defines the jobs that send forecasts or orders to outside sites, such as Metaculus.

Each site has its own job, so that a slow one does not delay another.
"""

from functools import partial

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.settings import Settings
from modelrank.fleet.jobs import Job


def jobs(settings: Settings) -> list[Job]:
    return [
        Job(f"venue-{name}", own.schedule, partial(_sync, name), once="after", order=5)
        for name, own in settings.venues.enabled.items()
    ]


def _sync(venue: str, fleet: Fleet) -> None:
    from modelrank.venues.sync import sync

    done = sync(fleet.router, venue)
    for item in done.changed:
        write = log.warning if item.status in ("refused", "unknown", "missed") else log.info
        about = {"subject": item.submission.subject, "reason": item.reason or None}
        write(f"{venue} {item.submission.kind}: {item.status}", **about)
    if done.faults:
        raise ModelRankError("; ".join(dict.fromkeys(done.faults)))
