"""Finds out whether workers run, and whether strategies take turns, get answers and bet."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlmodel import col, func, select

from modelrank.agents import streaks
from modelrank.agents.queue import FIRST_REVIEWS, TIERS
from modelrank.agents.sizing import Rule
from modelrank.config.schedule import next_time
from modelrank.display.formats import count, duration
from modelrank.ledger import meta
from modelrank.ledger.health import HEARTBEAT_GRACE
from modelrank.ledger.tables import UNFINISHED, Forecast, Position, Wakeup, Window
from modelrank.operations.assessment.concern import (
    WARNINGS,
    Concern,
    FleetFacts,
    Level,
    command,
    some,
    stalled,
    when,
)

# The most frequent jobs are due every minute.
JOB_GAP = timedelta(seconds=100)
RESTART = f"Stop it, and start it again with `modelrank run`. {WARNINGS}"
FORECASTS_READ = 200
MARKETS_TO_JUDGE = 20
_LIMITS = {
    Rule.STALE: "Raise exchange.max_price_age_minutes",
    Rule.OLD_ANSWER: "Raise wakeup.stale_minutes",
}


def workers(facts: FleetFacts) -> Iterator[Concern]:
    """Finds that no worker runs, that one has died, or that a live one does no work."""
    status = facts.status
    deaths = {
        report.name: f"{report.name} has been silent since {when(report.ok_at)}: killed, or frozen."
        for report in status.workers
        if report.ok_at and report.name not in status.live_workers
    }
    remedy = "Start one with `modelrank run`."
    if facts.turns and not status.live_workers:
        yield stalled("workers", "No worker is running.", " ".join(deaths.values()), remedy)
        return
    for name, cause in deaths.items():
        yield Concern(f"worker:{name}", cause, f"The next worker takes over its work. {remedy}")
    if facts.turns:
        yield from _stuck(facts)


def _stuck(facts: FleetFacts) -> Iterator[Concern]:
    """Finds a worker that seems live but does no work. That can happen because its heartbeat has a
    thread of its own.
    """
    began = facts.running_since or facts.now
    # Only jobs are judged, since a late strategy may rightly be waiting for fresh prices.
    jobs = [turn.due_at for task, turn in facts.turns.items() if task.startswith("job/")]
    due = min(jobs, default=facts.now)
    ends = [time for job in facts.status.jobs for time in (job.ok_at, job.failed_at) if time]
    last = max([began, *ends])
    if facts.now - max(due, began) > HEARTBEAT_GRACE:
        headline = f"No worker has taken up the work that was due at {when(due)}."
        yield stalled("stuck", headline, "The worker is stuck.", RESTART)
    elif facts.now - last > JOB_GAP:
        headline = f"No job has ended since {when(last)}."
        yield stalled("stuck", headline, "The worker is stuck.", RESTART)


def pauses(facts: FleetFacts) -> Iterator[Concern]:
    """Finds that the fleet is paused, or that it has no enabled, unpaused strategy."""
    status = facts.status
    if status.paused:
        headline = "The fleet is paused."
        remedy = "`modelrank resume` lets it go on."
        yield Concern("paused", headline, remedy, Level.PAUSED, headline)
    elif status.strategies and not facts.awake:
        remedy = f"{command('resume', '--strategy', status.strategies[0].id)} wakes one."
        yield stalled("strategies", "Every strategy is paused.", "", remedy)
    elif not status.strategies and facts.turns and not facts.settings.grid.enabled:
        remedy = "`modelrank strategy list` shows them, and `modelrank strategy new` starts one."
        yield stalled("strategies", "No strategy is enabled.", "", remedy)


def hung(facts: FleetFacts) -> Iterator[Concern]:
    """Finds strategy turns (wakeups) that began long ago and have not ended. A restart or a pause
    makes a turn start afresh, so none is reported soon after either.
    """
    limit = facts.now - facts.patience
    if facts.status.paused or _at_work_since(facts) >= limit:
        return
    asked = func.coalesce(Wakeup.asked_at, Wakeup.time)
    old = select(Wakeup.strategy, Wakeup.id).where(Wakeup.status == "started", asked < limit)
    if names := sorted(x for strategy, x in facts.session.exec(old) if strategy in facts.busy):
        cause = f"Wakeups that have not ended in {duration(facts.patience)}: {some(names)}."
        remedy = f"Start `modelrank run` again, which takes them up. {WARNINGS}"
        yield Concern("hung", cause, remedy)


def silence(facts: FleetFacts) -> Iterator[Concern]:
    """Finds a fleet that has done nothing for too long. It is run only if no other cause of a stop
    has been found.
    """
    if not facts.awake:
        return
    remedy = f"`modelrank status --strategies` shows what each waits for. {WARNINGS}"
    opened = facts.session.exec(select(func.min(Window.start))).one()
    times = [time for time in (opened, _resumed(facts), facts.last_answered) if time]
    idle_after = timedelta(hours=facts.settings.operations.idle_after_hours)
    if times and facts.now - max(times) > idle_after:
        headline = f"No strategy has made a forecast or held since {when(max(times))}."
        yield stalled("idle", headline, "", remedy)
    elif missed := _missed_turns(facts):
        cause = f"No wakeup has begun, though markets have waited two turns for {some(missed)}."
        yield Concern("missed", cause, f"`modelrank run --once` wakes them now. {WARNINGS}")


def work_done(facts: FleetFacts) -> str:
    """Returns a sentence or two about the last strategy turn that got an answer, and the markets
    that are due for review.
    """
    if facts.status.kind != "live":
        return "This ledger holds a replay." if facts.status.kind else "The fleet has not run yet."
    last = facts.last_answered
    said = "No wakeup has been answered yet."
    if last:
        said = f"The last wakeup to be answered began {duration(facts.now - last)} ago."
    due = [tally for tally in facts.queues if tally.place in TIERS]
    if not due:
        return f"{said} No market is due for review."
    turns = [turn.due_at for x in due if (turn := facts.turns.get(f"wakeup/{x.strategy}"))]
    reviews = count(sum(tally.markets for tally in due), "review is", "reviews are")
    if not turns:
        return f"{said} {reviews} left for the next run."
    return f"{said} {reviews} queued, and the next turn is at {when(min(turns))}."


def _missed_turns(facts: FleetFacts) -> list[str]:
    """Returns the strategies that have let two scheduled turns pass with new markets waiting."""
    last = facts.status.work.last_wakeup
    quiet_since = max(_at_work_since(facts), last.time) if last else _at_work_since(facts)
    unfinished = select(Wakeup.strategy).where(col(Wakeup.status).in_(UNFINISHED))
    begun = set(facts.session.exec(unfinished))
    missed = set()
    for tally in facts.queues:
        turn = facts.turns.get(f"wakeup/{tally.strategy}")
        if turn and tally.place in FIRST_REVIEWS and tally.strategy not in begun:
            first = next_time(turn.schedule, turn.task, max(quiet_since, tally.since))
            if next_time(turn.schedule, turn.task, first) < facts.now - HEARTBEAT_GRACE:
                missed.add(tally.strategy)
    return sorted(missed)


def _at_work_since(facts: FleetFacts) -> datetime:
    """Returns when the workers started or, if that is later, when the fleet was last resumed."""
    began = facts.running_since or facts.now
    return max(began, _resumed(facts) or began)


def _resumed(facts: FleetFacts) -> datetime | None:
    text = meta.get(facts.session, "resumed")
    return datetime.fromisoformat(text) if text else None


def failures(facts: FleetFacts) -> Iterator[Concern]:
    """Finds the strategies whose turns keep failing. The fault may lie with a model, the strategy's
    own file or algorithm, or our code.
    """
    found = {x.id: streaks.trouble_of(facts.session, x.id) for x in facts.awake}
    troubles = {name: trouble for name, trouble in found.items() if trouble}
    if not troubles:
        return
    name, trouble = next(iter(troubles.items()))
    detail = f"Strategies whose wakeups fail: {some(list(troubles))}. Of {name}, {trouble}"
    remedy = f"{command('explain', name)} follows its last one. {WARNINGS}"
    if {tally.strategy for tally in facts.queues} <= troubles.keys():
        yield stalled("failing", "Every strategy's wakeups fail.", detail, remedy)
    else:
        yield Concern("failing", detail, remedy)


def stakes(facts: FleetFacts) -> Iterator[Concern]:
    """Reports if none of the latest forecasts led to a stake. A market that the strategy already
    holds is rightly left alone, so it does not count.
    """
    mine = Position.strategy == Forecast.strategy, Position.market == Forecast.market
    is_held = select(Position.market).where(*mine, Position.shares != 0).exists()
    query = select(Forecast.market, Forecast.stake, Forecast.rule, is_held)
    rows = facts.session.exec(query.order_by(col(Forecast.id).desc()).limit(FORECASTS_READ)).all()
    refused = {market: rule for market, _, rule, held in reversed(rows) if not held}
    if len(refused) >= MARKETS_TO_JUDGE and not any(stake for _, stake, _, _ in rows):
        rule, _ = Counter(refused.values()).most_common(1)[0]
        cause = f"None of the last {len(rows)} forecasts was staked. Most often: {rule}."
        remedy = _LIMITS.get(Rule(rule), "Check [sizing] in modelrank.toml")
        yield Concern("stakes", cause, f"{remedy}. `modelrank explain` follows the last wakeup.")


def cash(facts: FleetFacts) -> Iterator[Concern]:
    """Finds the strategies whose cash is below the smallest stake."""
    strategies = facts.status.strategies
    if broke := [row.id for row in strategies if row.out_of_cash]:
        remedy = "Cash returns as markets pay. Until then, `modelrank pause --strategy ID` "
        remedy += "saves the calls, or lower sizing.min_stake."
        yield Concern("cash", f"Strategies out of cash: {some(broke)}.", remedy)
