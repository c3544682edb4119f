"""Runs every search for troubles, and gathers the results into one assessment of the fleet."""

from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session

from modelrank.config.settings import Settings
from modelrank.operations.assessment import markets, models, progress, upkeep
from modelrank.operations.assessment.concern import Concern, Finding, FleetFacts, Level
from modelrank.operations.status import Status, read_status

# Add a new finding (a function that looks for one kind of trouble) to one of these two lists. Order
# matters: among equally grave troubles, the first is reported as the cause of a stop.
OF_TRADING: tuple[Finding, ...] = (
    progress.workers,
    progress.pauses,
    models.pool,
    models.waits_for_money,
    markets.supply,
    progress.failures,
    progress.stakes,
    progress.hung,
)
OF_ANY_LEDGER: tuple[Finding, ...] = (
    upkeep.files,
    models.each_model,
    upkeep.other_models,
    upkeep.new_windows,
    upkeep.exclusions,
    progress.cash,
    markets.outcomes,
    upkeep.lost_calls_and_disk,
    upkeep.jobs_and_sources,
    upkeep.outbox,
)


@dataclass(frozen=True)
class Assessment:
    """How a fleet is doing. `concerns` are its troubles, gravest first, and `notes` need no action.

    `work` describes its latest work. `is_working` is true if the fleet is live, has no concern, and
    has had an answer in some strategy's turn.
    """

    status: Status
    concerns: list[Concern]
    notes: list[Concern]
    work: str
    is_working: bool

    @property
    def stop(self) -> Concern | None:
        """Returns the gravest reason why the fleet is not trading, or None if it is trading."""
        return next((concern for concern in self.concerns if concern.headline), None)

    @property
    def stalled(self) -> str | None:
        return self.stop.headline if self.stop and self.stop.level == Level.STALLED else None

    @property
    def state(self) -> str:
        """Returns the level of the gravest concern or, if there is none, "working" or "idle"."""
        if self.concerns:
            return self.concerns[0].level.value
        return "working" if self.is_working else "idle"

    def messages(self) -> dict[str, str]:
        """Returns each concern's message by its key. The key `stalled` is added whenever the fleet
        is stalled, so that a script need match only that.
        """
        found = {"stalled": "Work has stopped."} if self.stalled else {}
        return found | {concern.key: str(concern) for concern in self.concerns}


def assess(session: Session, settings: Settings, now: datetime) -> Assessment:
    facts = FleetFacts(session, settings, now, read_status(session, settings, now))
    found: list[Concern] = []
    if facts.status.kind == "live":
        found += [concern for finding in OF_TRADING for concern in finding(facts)]
        if not any(concern.headline for concern in found):
            found += progress.silence(facts)
    found += [concern for finding in OF_ANY_LEDGER for concern in finding(facts)]
    found.sort(key=lambda concern: list(Level).index(concern.level))
    concerns = [concern for concern in found if concern.level != Level.NOTE]
    notes = [concern for concern in found if concern.level == Level.NOTE]
    is_working = not concerns and facts.status.kind == "live" and facts.last_answered is not None
    return Assessment(facts.status, concerns, notes, progress.work_done(facts), is_working)
