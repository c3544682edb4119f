"""Runs a replay, from its start or from where it was interrupted."""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import select

from modelrank.agents.context import Fleet
from modelrank.agents.rules import follow_rules
from modelrank.agents.trading import Result
from modelrank.config.clock import VirtualClock
from modelrank.config.errors import ModelRankError
from modelrank.config.panels import ReplayPanels
from modelrank.config.settings import Settings
from modelrank.entrants.bot_calls import wait_for_late_calls
from modelrank.evidence.watching import watch
from modelrank.feeds.records import Tape
from modelrank.fleet import startup
from modelrank.fleet.replay import recorded, start, timeline
from modelrank.fleet.replay.estimate import ReplayEstimate, estimate
from modelrank.leaderboard import hindsight
from modelrank.ledger import meta
from modelrank.ledger.database import Ledger
from modelrank.ledger.seal import seal
from modelrank.ledger.tables import Model, Reservation
from modelrank.market.twins import join_twins
from modelrank.router import availability
from modelrank.router.router import Router
from modelrank.strategies.assignments import assign_markets
from modelrank.strategies.mandate import Mandate

CUT_OFF_WARNING = (
    "This is a replay of past questions. A model whose training cut-off is later than an outcome "
    "may remember it, so a replay is no proof of forecasting skill."
)


@dataclass(frozen=True)
class Progress:
    """A replay's progress: it has reached a new time or, with `result`, ended a strategy's turn."""

    time: datetime
    result: Result | None = None


class Replay:
    """Runs the fleet over a tape of recorded markets. Nothing is written until `run`."""

    def __init__(
        self, tape: Tape, settings: Settings, mandates: Mapping[str, Mandate], ledger: Ledger
    ) -> None:
        if not tape.calls:
            startup.require_models(settings)
        # A recorded price may be traded on only at the instant at which it was recorded.
        exchange = settings.exchange.model_copy(update={"max_price_age_minutes": 0})
        self.tape, self._instants = tape, timeline.timeline(tape, exchange)
        # In a replay, the share of the budget for panels (all entrants answering the same markets)
        # is lifted, so only the overall cap limits them. Recorded forecasts need no new panels.
        changes = {"budget_share": 1.0, "enabled": settings.panels.enabled and not tape.calls}
        tape_end = {"tape_end": max(self._instants)}
        panels = ReplayPanels.model_validate(settings.panels.model_dump() | changes | tape_end)
        settings = settings.model_copy(update={"exchange": exchange, "panels": panels})
        self._on_panel = recorded.InferredPanels(tape)
        self._clock = VirtualClock(next(iter(self._instants)))
        self.fleet = Fleet(Router(settings, ledger, self._clock), mandates, tape.evidence)
        self._fingerprint = timeline.fingerprint(tape, settings.die.seed)
        with ledger.read() as session:
            meta.check_kind(session, "replay")
            if meta.get(session, "replay") not in (None, self._fingerprint):
                raise ModelRankError(
                    "This ledger holds a replay of another tape or seed. Add --into DIR."
                )
            self.resumes_at = meta.replay_time(session)

    def estimate(self, bot_rates: Mapping[str, float] | None = None) -> ReplayEstimate:
        """Returns the likely calls and cost of the rest of the replay. Recorded calls are free."""
        since = self.resumes_at or self._clock.time
        if self.tape.calls:
            return ReplayEstimate(sum(x.time >= since and not x.panel for x in self.tape.calls))
        left = [x for x in self.tape.listings if x.time >= since]
        return estimate(self.fleet, left, bot_rates or {})

    def run(self) -> Generator[Progress, None, None]:
        """Steps through the recording, yielding progress. Running again resumes where it stopped.

        Raises `TryLater` if the budget runs out or no model answers.
        """
        self._enrol()
        has_several_sources = len({listing.source for listing in self.tape.listings}) > 1
        for time, instant in self._instants.items():
            if self.resumes_at and time < self.resumes_at:
                continue
            self._clock.time = time
            with self.fleet.ledger.write() as session:
                if time != self.resumes_at:
                    timeline.apply(session, instant, time, self.fleet.settings.exchange)
                    if instant.listings and has_several_sources:
                        join_twins(session, time)
                    meta.put(session, "clock", time.isoformat())
                if instant.listings and not self.tape.calls:
                    assign_markets(session, self.fleet.matcher, time)
            yield Progress(time)
            yield from (Progress(time, result) for result in self._wake(instant))
        wait_for_late_calls()
        seal(self.fleet.ledger)

    def _wake(self, instant: timeline.Instant) -> Iterator[Result]:
        if instant.calls or instant.panels:
            for lot in recorded.lots(instant.calls):
                yield from recorded.play(self.fleet, lot, self._on_panel)
            if instant.panels:
                recorded.play_panels(self.fleet, instant.panels)
        elif instant.listings and not self.tape.calls:
            if self.fleet.settings.evidence.archive:
                watch(self.fleet.router, self.fleet.mandates)
            from modelrank.fleet.replay import batches  # LangGraph, which a recording does not need

            yield from batches.wake_until_reviewed(self.fleet)

    def _enrol(self) -> None:
        with self.fleet.ledger.write() as session:
            if self.tape.calls:
                meta.claim(session, "replay")
                recorded.enrol_recorded(session, self.fleet, self.tape)
                follow_rules(session, self.fleet.settings, self._clock.now())
            else:
                startup.enrol(session, self.fleet, "replay")
            hindsight.store_dates(session, self.fleet.settings)
            meta.put(session, start.START, self.tape.listings[0].time.isoformat())
            meta.put(session, "replay", self._fingerprint)
            # Models that were failing are tried again, since the user may have fixed the cause.
            for model in session.exec(select(Model)):
                availability.recall(session, model)
            # Money set aside for calls that a crash cut off stays charged to the budget. It is
            # marked as expired, so that no new call waits for it to be released.
            for lost in session.exec(select(Reservation)):
                lost.expires_at = min(lost.expires_at, self.fleet.router.wall.now())
