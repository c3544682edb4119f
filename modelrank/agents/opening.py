"""Begins a *wakeup*, one turn of a strategy: picks its markets and entrant in one transaction."""

from dataclasses import dataclass, replace

from pydantic import TypeAdapter
from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from modelrank.agents import groups, queue
from modelrank.agents.context import Fleet
from modelrank.agents.drivers import Driver, Forecaster, driver_of
from modelrank.entrants.brief import MarketBrief
from modelrank.entrants.entrant import Attempt
from modelrank.ledger import meta
from modelrank.ledger.market_events import asked_events
from modelrank.ledger.tables import UNFINISHED, Call, Model, Strategy, Wakeup
from modelrank.market.exchange import lock_strategy
from modelrank.stats.events import Event

_EVENTS = TypeAdapter(list[Event])
# Every wakeup runs these statements, and building one costs more than running it.
_OF_STRATEGY = Wakeup.strategy == bindparam("strategy")
_UNFINISHED = select(Wakeup).where(_OF_STRATEGY, col(Wakeup.status).in_(UNFINISHED))
_IN_SLOT = select(Wakeup.id).where(_OF_STRATEGY, Wakeup.slot == bindparam("slot"))


@dataclass(frozen=True)
class OpenedWakeup:
    """A strategy's turn whose markets and entrant are chosen.

    `answered` is true if a reply to its prompt, `brief`, is already stored.
    """

    wakeup: str
    strategy: str
    model_id: int | None
    model: str | None
    driver: Driver
    entrant: Forecaster
    brief: MarketBrief
    answered: bool = False

    def attempt(self, fleet: Fleet) -> Attempt:
        key = f"wakeup/{self.wakeup}"
        router = fleet.router.answering_for(self.model_id)
        return Attempt(router, key, "fleet", self.wakeup, self.strategy, self.brief.stale_at)


def open_wakeup(session: Session, fleet: Fleet, name: str, slot: str | None) -> OpenedWakeup | None:
    """Resumes the strategy's unfinished turn, or begins a new one.

    Returns None if there is nothing to do.
    """
    strategy = lock_strategy(session, name)
    if name not in fleet.mandates or why_asleep(session, strategy):
        return None
    mine = {"strategy": name, "slot": slot}
    if wakeup := session.exec(_UNFINISHED, params=mine).first():
        return _take_up(session, fleet, strategy, wakeup)
    if slot is not None and session.exec(_IN_SLOT, params=mine).first():
        return None
    return _begin(session, fleet, strategy, slot)


def why_asleep(session: Session, strategy: Strategy) -> str | None:
    """Returns why the strategy may not wake, or None if it may."""
    if not strategy.enabled:
        return "the strategy is disabled"
    if strategy.paused:
        return "the strategy is paused"
    return "the fleet is paused" if meta.is_paused(session) else None


def _begin(
    session: Session, fleet: Fleet, strategy: Strategy, slot: str | None
) -> OpenedWakeup | None:
    driver = driver_of(fleet, fleet.mandates[strategy.id])
    brief = _next_brief(session, driver, strategy)
    name = f"{strategy.id}-{strategy.wakeups + 1}"
    markets = [card.id for card in brief.cards]
    wakeup = Wakeup(id=name, time=brief.now, strategy=strategy.id, slot=slot, markets=markets)
    if not brief.cards or not driver.roll(session, wakeup):
        return None
    strategy.wakeups += 1
    return _ask_anew(session, wakeup, driver, brief)


def _take_up(
    session: Session, fleet: Fleet, strategy: Strategy, wakeup: Wakeup
) -> OpenedWakeup | None:
    """Resumes a strategy's unfinished turn with the entrant that was drawn for it.

    The prompt is kept too if a reply to it has been paid for. Otherwise a fresh one is made.
    """
    driver = driver_of(fleet, fleet.mandates[strategy.id], rolled=wakeup.model_id is not None)
    paid = select(Call.id).where(Call.wakeup == wakeup.id, Call.status != "error")
    if session.exec(paid).first() is None:
        brief = _next_brief(session, driver, strategy)
        return _ask_anew(session, wakeup, driver, brief) if brief.cards else None
    cards = groups.cards(session, strategy.id, wakeup.markets)
    cards = [replace(card, price=wakeup.prices.get(card.id, card.price)) for card in cards]
    brief = driver.brief(wakeup.asked_at or wakeup.time, strategy.notes, [])
    events = _EVENTS.validate_python(wakeup.events)
    brief = replace(brief, cards=cards, evidence=wakeup.evidence, events=events)
    return replace(_plan(session, wakeup, driver, brief), answered=True)


def _next_brief(session: Session, driver: Driver, strategy: Strategy) -> MarketBrief:
    now = driver.fleet.clock.now()
    waiting = queue.waiting(session, strategy.id, now, driver.fleet.settings)
    chosen = driver.choose(session, waiting)
    cards = groups.cards(session, strategy.id, chosen) if chosen else []
    return driver.brief(now, strategy.notes, cards, asked_events(session, chosen))


def _ask_anew(session: Session, wakeup: Wakeup, driver: Driver, brief: MarketBrief) -> OpenedWakeup:
    wakeup.version = driver.mandate.version
    wakeup.markets = [card.id for card in brief.cards]
    wakeup.asked_at = brief.now
    wakeup.prices = {card.id: card.price for card in brief.cards}
    wakeup.events = _EVENTS.dump_python(list(brief.events), mode="json")
    wakeup.evidence = []
    session.add(wakeup)
    return _plan(session, wakeup, driver, brief)


def _plan(session: Session, wakeup: Wakeup, driver: Driver, brief: MarketBrief) -> OpenedWakeup:
    rolled = session.get_one(Model, wakeup.model_id) if wakeup.model_id else None
    name, entrant = rolled.name if rolled else None, driver.entrant(rolled)
    return OpenedWakeup(wakeup.id, wakeup.strategy, wakeup.model_id, name, driver, entrant, brief)


def keep_evidence(session: Session, plan: OpenedWakeup) -> None:
    """Stores the evidence that the entrant is about to be shown, on the row of this turn.

    This is done before the call, so that a reply that is recovered after a crash still has the
    evidence that it saw.
    """
    wakeup = session.get_one(Wakeup, plan.wakeup)
    if wakeup.status in UNFINISHED:
        wakeup.evidence = [dict(item) for item in plan.brief.evidence]
