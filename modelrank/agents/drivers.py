"""Defines what answers for a strategy: an entrant drawn at random, or its own algorithm.

A *driver* does whatever differs between the two, such as choosing markets and gathering evidence,
so that no step of a *wakeup*, one turn of the strategy, needs to ask which kind it has. The *pool*
is the entrants that compete.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlmodel import Session

from modelrank.agents import drafters, groups, streaks
from modelrank.agents.context import Fleet
from modelrank.agents.queue import Place, QueuedMarket
from modelrank.config.settings import Settings
from modelrank.entrants.algorithm import OneAlgorithm
from modelrank.entrants.brief import Card, MarketBrief, pool_room
from modelrank.entrants.entrant import Entrant, Recording
from modelrank.entrants.informing import informed, shown, with_evidence
from modelrank.entrants.pool import entrant_named
from modelrank.evidence import gather, own_files, ranking
from modelrank.forms.binary import Forecasts
from modelrank.ledger.pool import is_record_of
from modelrank.ledger.tables import Model, Wakeup
from modelrank.router import availability
from modelrank.router.request import Answer
from modelrank.stats.events import Event
from modelrank.strategies.algorithm import Algorithm
from modelrank.strategies.mandate import Mandate

Forecaster = Entrant[MarketBrief, Forecasts]


@dataclass(frozen=True)
class Driver(ABC):
    fleet: Fleet
    mandate: Mandate

    @abstractmethod
    def choose(self, session: Session, waiting: Sequence[QueuedMarket]) -> list[str]: ...

    def brief(
        self, now: datetime, notes: str, cards: Sequence[Card], events: Sequence[Event] = ()
    ) -> MarketBrief:
        title, rules = self.mandate.front.title, self.fleet.settings.wakeup
        return MarketBrief(title, self.mandate.body, now, notes, cards, rules, events=events)

    def roll(self, session: Session, wakeup: Wakeup) -> bool:
        """Draws this turn's entrant and writes it on `wakeup`. Returns False if none can answer."""
        return True

    @abstractmethod
    def entrant(self, rolled: Model | None) -> Forecaster: ...

    @abstractmethod
    def gather(self, brief: MarketBrief) -> MarketBrief:
        """Returns the brief with its evidence added."""

    def note(self, session: Session, wakeup: Wakeup, answer: Answer[Forecasts]) -> None:  # noqa: B027
        """Records how the turn ended, so that a model that keeps failing is rested for a while."""


class PoolDriver(Driver):
    """Drives a strategy with an entrant that is drawn at random for each turn.

    The markets and the evidence are chosen without regard to which entrant is picked.
    """

    def choose(self, session: Session, waiting: Sequence[QueuedMarket]) -> list[str]:
        has_panel = any(candidate.place == Place.PANEL for candidate in waiting)
        chances = self.fleet.panel_chances.current(session) if has_panel else {}
        short_of_money = any(chance < 1 for chance in chances.values())
        size = self.fleet.settings.wakeup.group_size
        return groups.choose_group(waiting, size, lean=short_of_money)

    def brief(
        self, now: datetime, notes: str, cards: Sequence[Card], events: Sequence[Event] = ()
    ) -> MarketBrief:
        """Returns the prompt's contents, with only as many markets as every model can read."""
        whole = super().brief(now, notes, cards, events)
        return whole.shrunk_to(pool_room(self.fleet.settings))

    def roll(self, session: Session, wakeup: Wakeup) -> bool:
        now = self.fleet.router.wall.now()
        drafted = drafters.own_questions(session, self.fleet.settings, wakeup.markets)
        roll = availability.roll_for(session, self.fleet.settings, wakeup.id, now, avoiding=drafted)
        if roll:
            wakeup.model_id = roll.model.id
            wakeup.roll = roll.value
            wakeup.weights = roll.weights
        return roll is not None

    def entrant(self, rolled: Model | None) -> Forecaster:
        if rolled is None:
            return Recording(Answer("unasked", error="the strategy no longer has an algorithm"))
        return entrant_of(self.fleet.settings, rolled)

    def gather(self, brief: MarketBrief) -> MarketBrief:
        router, settings = self.fleet.router, self.fleet.settings
        if not settings.evidence.max_tokens:
            return brief
        if taped := self.fleet.taped_evidence:
            items = (x for card in brief.cards for x in taped.get((card.id, brief.now), ()))
            distinct = {repr(item): item for item in items}
            brief = with_evidence(brief, list(distinct.values()), pool_room(settings))
        if not gather.has_sources(router, self.mandate):
            return brief
        found = gather.gather(router, self.mandate, brief.questions, search=True)
        files = own_files.readable(self.mandate.files)
        return informed(brief, router, brief.questions.values(), found, files)

    def note(self, session: Session, wakeup: Wakeup, answer: Answer[Forecasts]) -> None:
        if wakeup.model_id is not None and answer.status != "unasked":
            now = self.fleet.router.wall.now()
            if not answer.value or set(answer.value.probabilities.values()) == {streaks.EVEN}:
                streaks.sit_out_if_useless(session, wakeup.model_id, now)
            availability.note_attempt(session, wakeup.model_id, answer, now)


@dataclass(frozen=True)
class AlgorithmDriver(Driver):
    """Drives a strategy with its own code, so there is no model to draw and no prompt to fit."""

    algorithm: Algorithm

    def choose(self, session: Session, waiting: Sequence[QueuedMarket]) -> list[str]:
        return groups.choose_events(waiting, self.fleet.settings.wakeup.group_size)

    def entrant(self, rolled: Model | None) -> Forecaster:
        return OneAlgorithm(self.algorithm)

    def gather(self, brief: MarketBrief) -> MarketBrief:
        if not gather.has_sources(self.fleet.router, self.mandate):
            return brief
        found = gather.gather(self.fleet.router, self.mandate, brief.questions, search=False)
        found = replace(found, articles=found.articles[: ranking.MAX_RANKED])
        return replace(brief, evidence=shown(found), sources=found)


def entrant_of(settings: Settings, row: Model) -> Forecaster:
    """Returns the entrant stored as `row`, or one that answers "unasked" if it has been removed."""
    for each in settings.pool:
        if is_record_of(row, each):
            return entrant_named(settings, each.name)
    return Recording(Answer("unasked", error="the model that was rolled has left the pool"))


def driver_of(fleet: Fleet, mandate: Mandate, *, rolled: bool = False) -> Driver:
    """Returns what answers for this strategy: its algorithm if it has one, or else a drawn model.

    Set `rolled` when resuming a turn whose model has been drawn already. The turn keeps that model
    even if the strategy has since gained an algorithm.
    """
    if mandate.algorithm is None or rolled:
        return PoolDriver(fleet, mandate)
    return AlgorithmDriver(fleet, mandate, mandate.algorithm)
