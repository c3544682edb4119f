"""Finds out whether there is anything to trade, and whether what was traded gets its outcome."""

from collections.abc import Iterator
from datetime import timedelta

from sqlmodel import col, func, select

from modelrank.agents.queue import Place, may_open_any
from modelrank.config.schedule import next_time
from modelrank.display.formats import count
from modelrank.feeds.mirrors import SERVICES
from modelrank.ledger.market_events import conflicts
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.timetable import Turn
from modelrank.mirrors.sync import addresses
from modelrank.operations.assessment.concern import (
    WARNINGS,
    Concern,
    FleetFacts,
    Level,
    some,
    stalled,
)

# Until each of these jobs has run, a worker that has just started may have nothing to trade.
FETCHING = ("job/mirrors", "job/generate-questions")
STARTING = "The worker has just started, and is fetching markets."
CONFLICT_SHOWN = timedelta(days=7)
ADD_MARKETS = "Turn a mirror on in modelrank.toml, or run `modelrank markets import FILE`."


def supply(facts: FleetFacts) -> Iterator[Concern]:
    """Finds that no market can be traded. That is only a note while a new worker fetches some."""
    if not facts.awake or not (concern := _shortage(facts)):
        return
    if _is_fetching(facts):
        yield Concern("starting", STARTING, "`modelrank logs` shows how far it is.", Level.NOTE)
    else:
        yield concern


def outcomes(facts: FleetFacts) -> Iterator[Concern]:
    """Finds markets whose outcomes or payouts are late, or contradict each other."""
    markets = facts.status.markets
    if markets.overdue and facts.status.kind == "live":
        late = some(markets.longest_overdue, markets.overdue)
        remedy = "`modelrank markets resolve` decides one by hand."
        yield Concern("overdue", f"Closed long ago, with no outcome: {late}.", remedy)
    if facts.status.kind == "live":
        yield from _of_mirrors_that_are_off(facts)
    if markets.queued:
        cause = f"Markets that wait for a person: {markets.queued}."
        yield Concern("queue", cause, "`modelrank markets queue` lists them.")
    if markets.unpaid:
        cause = f"Markets whose payout is late: {markets.unpaid}."
        yield Concern("unpaid", cause, f"`modelrank run` pays them. {WARNINGS}")
    for event, why in conflicts(facts.session, facts.now - CONFLICT_SHOWN).items():
        cause = f"The event {event} is paid as its source says, but is not scored: {why}."
        remedy = "`modelrank markets resolve --correct` replaces a wrong outcome."
        yield Concern(f"conflict/{event}", cause, remedy, Level.NOTE)


def _of_mirrors_that_are_off(facts: FleetFacts) -> Iterator[Concern]:
    off = [x.name for x in SERVICES if not getattr(facts.settings.mirrors, x.name).enabled]
    unsettled = col(Market.status).in_(("open", "closed")), col(Market.source).in_(off)
    query = select(Market.source, func.count()).where(*unsettled).group_by(Market.source)
    for name, number in facts.session.exec(query):
        cause = f"The {name} mirror is off, so {count(number, 'market')} of it cannot settle."
        remedy = f"To let them run out, set enabled = true and max_markets = 0 in [mirrors.{name}]."
        yield Concern(f"off:{name}", cause, remedy, Level.NOTE)


def _shortage(facts: FleetFacts) -> Concern | None:
    """Returns the reason why no strategy has a market to trade, or None if one has."""
    places = {tally.place for tally in facts.queues}
    listed = facts.status.markets.by_status.get("open", 0)
    if not listed:
        return stalled("markets", "No market is open.", *_sources(facts))
    if not places:
        matching_fails = any(job.failing for job in facts.status.jobs if job.name == "assign")
        if _has_unmatched(facts) and not matching_fails:
            return None
        headline = "No open market reaches a strategy."
        detail = f"{listed:,} are open."
        remedy = "`modelrank status --strategies` says why. A generalist takes any market."
        return stalled("markets", headline, detail, remedy)
    # `turns` is the schedule of jobs, which is empty if ModelRank is only run with --once. Old
    # prices are no fault then, since nothing refreshes them between runs.
    if places == {Place.HALTED} and facts.turns:
        headline = "Every market has closed, or its price is too old to trade at."
        return stalled("markets", headline, *_sources(facts))
    if places != {Place.HALTED} and not may_open_any(facts.session, facts.now, facts.settings):
        headline = "Every price is outside the band in which a position may be opened."
        remedy = "Widen sizing.min_open_price and max_open_price in modelrank.toml."
        return stalled("markets", headline, "", remedy)
    return None


def _sources(facts: FleetFacts) -> tuple[str, str]:
    """Returns why no markets are being copied from outside exchanges, and the remedy."""
    names = [kind.name for kind in addresses(facts.settings)]
    if not names:
        return "Every mirror is off.", ADD_MARKETS
    failing = [x for x in facts.status.sources if x.failing and x.name in names]
    faults = "; ".join(f"{report.name} is failing: {report.error}" for report in failing)
    advice = "Check the filters and the schedule under [mirrors]."
    return faults or advice, "`modelrank markets sync` tries again, and says what it left out."


def _is_fetching(facts: FleetFacts) -> bool:
    """Returns whether a worker has just started, and has yet to finish fetching markets."""
    began = facts.running_since
    if began is None or facts.now - began > facts.patience:
        return False
    if not facts.turns:
        return True  # A worker serves the site for some seconds before it sets its timetable.
    ends = {x.name: max(filter(None, (x.ok_at, x.failed_at))) for x in facts.status.jobs}

    def is_under_way(turn: Turn) -> bool:
        end = ends.get(turn.task.removeprefix("job/"))
        return end is None or (end < began and next_time(turn.schedule, turn.task, end) < facts.now)

    return any(is_under_way(facts.turns[task]) for task in FETCHING if task in facts.turns)


def _has_unmatched(facts: FleetFacts) -> bool:
    """Returns whether an open market has yet to be matched to strategies, which normally takes only
    seconds.
    """
    new = select(Market.id).where(Market.status == "open", col(Market.matched_with).is_(None))
    return facts.session.exec(new.limit(1)).first() is not None
