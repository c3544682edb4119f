"""Whether a cap or the day's pace holds wakeups back."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from modelrank.config.schedule import next_time
from modelrank.display.formats import count
from modelrank.operations.assessment.concern import Concern, FleetFacts, Level, some, when
from modelrank.operations.holds import Hold, empty_budget, held_wakeups

REMEDY = "An edit of modelrank.toml takes effect at once, and `modelrank plan` says what it buys."


def holds(facts: FleetFacts) -> Iterator[Concern]:
    if facts.status.paused or not facts.model_driven:
        return
    held = held_wakeups(facts.session, facts.settings, facts.now)
    by_key: dict[str, list[str]] = defaultdict(list)
    for name in sorted(held.keys() & facts.model_driven):
        by_key[held[name].key].append(name)
    if empty := empty_budget(facts.session, facts.settings, facts.now):
        # While nothing fits, no other cap matters.
        yield _concern(facts, empty, sorted(held), stops_all=True)
        return
    for names in by_key.values():
        longest = max((held[name] for name in names), key=lambda hold: hold.until - hold.since)
        # Under a cap on the whole fleet, a strategy with nothing to review does not keep it going.
        with_work = facts.model_driven
        if longest.key in ("budget", "pace"):
            with_work = with_work & facts.busy
        concern = _concern(facts, longest, names, stops_all=with_work <= held.keys())
        if concern.level == Level.NOTE and any(_misses_turn(facts, x, held[x]) for x in names):
            concern = replace(concern, level=Level.ATTENTION)
        yield concern


def _concern(facts: FleetFacts, hold: Hold, names: list[str], *, stops_all: bool) -> Concern:
    """Turns a hold into a concern. A short wait is only a note, since a fleet that is meant to
    spend its budget often waits a little.
    """
    headline = f"{hold.reason[0].upper()}{hold.reason[1:]} until {when(hold.until)}."
    waiting = (
        f" {count(len(names), 'wakeup waits', 'wakeups wait')}: {some(names)}." if names else ""
    )
    cause = f"{headline}{waiting} {hold.message}"
    if hold.until - hold.since <= facts.patience:
        return Concern(hold.key, cause, REMEDY, Level.NOTE)
    if stops_all:
        return Concern(hold.key, cause, REMEDY, Level.WAITING, headline)
    return Concern(hold.key, cause, REMEDY)


def _misses_turn(facts: FleetFacts, strategy: str, hold: Hold) -> bool:
    turn = facts.turns.get(f"wakeup/{strategy}")
    return turn is not None and next_time(turn.schedule, turn.task, hold.since) < hold.until
