"""Defines the jobs that watch for news on markets already forecast, and prune cached evidence."""

from datetime import timedelta

from sqlmodel import col, delete, or_

from modelrank.agents.context import Fleet
from modelrank.config.settings import Settings
from modelrank.evidence import cache
from modelrank.evidence.watching import watch
from modelrank.fleet.jobs import Job
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Health

# The record of whether a news feed or a data series works is deleted after this long without an
# update. Otherwise one that no strategy uses any more would stay in `status` for good.
UNUSED = timedelta(days=3)


def jobs(settings: Settings) -> list[Job]:
    return [
        Job("evidence", "every 30m", watch_for_news, once="before", order=80),
        Job("evidence-pruning", "every 24h", prune, once="after"),
    ]


def watch_for_news(fleet: Fleet) -> int:
    return watch(fleet.router, fleet.mandates)


def prune(fleet: Fleet) -> None:
    now, name = fleet.clock.now(), col(Health.name)
    times = col(Health.ok_at), col(Health.failed_at)
    with fleet.ledger.write() as session:
        lock(session, "evidence")
        cache.prune(session, now, fleet.settings.evidence.keep_days)
        session.exec(
            delete(Health)
            .where(col(Health.kind) == "source", or_(name.like("feed %"), name.like("series %")))
            .where(*(or_(time.is_(None), time < now - UNUSED) for time in times))
        )
