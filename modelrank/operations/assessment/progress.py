"""Whether strategies wake when they are due."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlmodel import col, func, select

from modelrank.agents.queue import FIRST_REVIEWS, TIERS
from modelrank.config.schedule import next_time
from modelrank.display.formats import count, duration
from modelrank.ledger import meta
from modelrank.ledger.health import HEARTBEAT_GRACE
from modelrank.ledger.tables import UNFINISHED, Wakeup, Window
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


def pauses(facts: FleetFacts) -> Iterator[Concern]:
    status = facts.status
    if status.paused:
        headline = "The fleet is paused."
        yield Concern(
            "paused", headline, "`modelrank resume` lets it go on.", Level.PAUSED, headline
        )
    elif status.strategies and not facts.awake:
        remedy = f"{command('resume', '--strategy', status.strategies[0].id)} wakes one."
        yield stalled("strategies", "Every strategy is paused.", "", remedy)
    elif not status.strategies and facts.turns and not facts.settings.grid.enabled:
        remedy = "`modelrank strategy list` shows them, and `modelrank strategy new` starts one."
        yield stalled("strategies", "No strategy is enabled.", "", remedy)


def hung(facts: FleetFacts) -> Iterator[Concern]:
    """Finds wakeups that began long ago and have not ended. A restart or a pause makes a wakeup
    start afresh, so none is reported soon after either.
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
    """Finds a fleet that has done nothing for too long. It is run only if no other finding has
    explained a stop.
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


def has_worked(facts: FleetFacts) -> bool:
    return facts.status.kind == "live" and facts.last_answered is not None


def work_done(facts: FleetFacts) -> str:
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
    began = facts.running_since or facts.now
    return max(began, _resumed(facts) or began)


def _resumed(facts: FleetFacts) -> datetime | None:
    text = meta.get(facts.session, "resumed")
    return datetime.fromisoformat(text) if text else None
