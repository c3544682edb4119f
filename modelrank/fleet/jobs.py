"""The live fleet's *jobs*: all of its recurring work other than the strategies' turns to forecast.

`all_jobs` lists them, and `fleet.live` runs them on their schedules. The rest of this module has
one function for each job. A job that can be turned off may import its package only when it runs.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Literal

from sqlmodel import Session, col, delete, or_, select

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.settings import Settings
from modelrank.evidence import cache
from modelrank.evidence.watching import watch
from modelrank.leaderboard import snapshots
from modelrank.ledger import disk, health
from modelrank.ledger.database import lock
from modelrank.ledger.seal import seal
from modelrank.ledger.tables import Health, Market
from modelrank.market import listings, resolution
from modelrank.mirrors.sync import NO_ANSWER, addresses, sync_mirrors
from modelrank.mirrors.thinning import thin_quotes
from modelrank.questions.generation import due_kinds, generate
from modelrank.questions.passes import Pass
from modelrank.questions.resolving import resolve_due
from modelrank.router.reconcile import reconcile
from modelrank.strategies.assignments import assign_markets, forget_near_misses

# The record of whether a news feed or a data series works is deleted after this long without an
# update. Otherwise one that no strategy uses any more would stay in `status` for good.
UNUSED = timedelta(days=3)


@dataclass(frozen=True)
class Job:
    """A piece of recurring work, which runs on one worker at a time.

    It may be cut off and run again, so it must be safe to repeat. `once` says whether `run --once`
    runs it before the strategies forecast, afterwards or never, and `order` sorts it among the
    other jobs.
    """

    name: str
    schedule: str
    run: Callable[[Fleet], object]
    once: Literal["before", "after", "never"] = "never"
    order: int = 50


JobSource = Callable[[Settings], list[Job]]


def all_jobs(settings: Settings, more: Sequence[JobSource] = ()) -> list[Job]:
    """Returns all enabled jobs in order.

    `more` supplies the jobs of higher-level packages, which this package may not import.
    """
    jobs = [
        Job("resolve-questions", "every 1h", _resolve_questions, once="before", order=25),
        Job("close", "every 1m", close, once="before", order=80),
        Job("evidence", "every 30m", watch_for_news, once="before", order=80),
        Job("payouts", "every 1m", pay, once="before", order=90),
        Job("assign", "every 5m", assign, once="before", order=99),
        Job("reconcile", "every 1h", _reconcile, once="after", order=30),
        Job("seal", "every 5m", _seal, once="after", order=40),
        Job("evidence-pruning", "every 24h", prune_evidence, once="after", order=50),
        Job("leaderboard", settings.leaderboard.schedule, publish, once="after", order=90),
        Job("prune", "every 10m", prune, once="after", order=99),
    ]
    if addresses(settings):
        jobs.append(Job("mirrors", settings.mirrors.schedule, _mirror, once="before", order=10))
        jobs.append(Job("thin-quotes", "every 6h", _thin_quotes, once="after", order=95))
    if settings.questions.enabled:
        # Generation is nightly, but checks hourly what is due, to make up for a missed night or a
        # failure.
        jobs.append(Job("generate-questions", "every 1h", _generate_due, once="before", order=20))
    if settings.grid.enabled:
        jobs.append(Job("grid", "every 1m", _ask_grid, once="before", order=5))
    if settings.arena.enabled:
        jobs.append(Job("arena", "every 1m", _ask_arena, once="after", order=10))
        jobs.append(Job("arena-actuals", "every 3h", _fetch_actuals, once="after", order=11))
    # Each outside site has its own job, so that a slow one does not delay another.
    for name, own in settings.venues.enabled.items():
        jobs.append(Job(f"venue-{name}", own.schedule, partial(_send, name), once="after", order=5))
    for source in more:
        jobs += source(settings)
    return sorted(jobs, key=lambda job: (job.order, job.name))


def _mirror(fleet: Fleet) -> None:
    """Updates the markets that are copied from other exchanges, and opens new ones."""
    synced = sync_mirrors(fleet.ledger, fleet.settings, fleet.clock)
    if not any(source.answered for source in synced):
        log.warning(NO_ANSWER)


def _thin_quotes(fleet: Fleet) -> None:
    thin_quotes(fleet.ledger, fleet.clock.now())


def generate_now(fleet: Fleet, kinds: Iterable[str]) -> dict[str, Pass]:
    """Generates questions of these kinds, and gives the new markets to strategies."""
    passes = generate(fleet.router, fleet.mandates, kinds)
    if any(tally.done for tally in passes.values()):
        assign(fleet)
    return passes


def _generate_due(fleet: Fleet) -> None:
    generate_now(fleet, due_kinds(fleet.router))


def _resolve_questions(fleet: Fleet) -> None:
    resolve_due(fleet.router, fleet.mandates)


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


def watch_for_news(fleet: Fleet) -> int:
    return watch(fleet.router, fleet.mandates)


def prune_evidence(fleet: Fleet) -> None:
    """Deletes old cached news and data, and the health records of feeds that are no longer read."""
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


def prune(fleet: Fleet) -> None:
    """Deletes the queues' old finished work, and who almost got each market that is now paid."""
    # This is imported late, since the engine imports this module.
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


def publish(fleet: Fleet) -> str:
    """Stores a snapshot of the leaderboard, and returns the address by which it is cited.

    New rows are first added to the ledger's chain of hashes, which shows any later change to them.
    The snapshot holds the newest hash.
    """
    head = seal(fleet.ledger)
    return snapshots.refresh(fleet.ledger, fleet.settings, fleet.clock.now(), head).address


def _ask_grid(fleet: Fleet) -> None:
    """Asks the models to predict crypto prices, if a round of those questions is due."""
    from modelrank.grid.live import tick

    tick(fleet.router)


def _ask_arena(fleet: Fleet) -> None:
    """Asks the models to predict the scheduled events that are near."""
    from modelrank.arena.predicting import tick

    for report in tick(fleet.router):
        write = log.info if report.status == "ok" else log.warning
        about = {"catalyst": report.event, "model": report.model, "reason": report.reason}
        write(f"arena prediction: {report.status}", **about)


def _fetch_actuals(fleet: Fleet) -> None:
    """Fetches the real outcomes of the scheduled events that the models predicted."""
    from modelrank.arena.fetching import fetch_actuals

    if faults := fetch_actuals(fleet.ledger, fleet.settings, fleet.clock.now()).faults:
        raise ModelRankError("; ".join(dict.fromkeys(faults)))


def _send(venue: str, fleet: Fleet) -> None:
    """Sends the waiting forecasts or orders to one outside site, such as Metaculus."""
    from modelrank.venues.sync import sync

    done = sync(fleet.router, venue)
    for item in done.changed:
        write = log.warning if item.status in ("refused", "unknown", "missed") else log.info
        about = {"subject": item.submission.subject, "reason": item.reason or None}
        write(f"{venue} {item.submission.kind}: {item.status}", **about)
    if done.faults:
        raise ModelRankError("; ".join(dict.fromkeys(done.faults)))
