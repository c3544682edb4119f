"""The start of a wakeup: choose a group and roll the die, in one transaction."""

from dataclasses import dataclass, replace
from functools import cache

from sqlalchemy import bindparam
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from modelrank.agents import groups
from modelrank.agents.context import Fleet
from modelrank.config.settings import Settings
from modelrank.entrants.brief import Brief
from modelrank.ledger import meta
from modelrank.ledger.tables import UNFINISHED, Call, Model, Strategy, Wakeup
from modelrank.market.exchange import lock_strategy
from modelrank.router import availability


@dataclass(frozen=True)
class Plan:
    """A wakeup that has begun. `model` is the rolled model's name and LiteLLM id.

    An algorithm's wakeup has no model.
    """

    wakeup: str
    strategy: str
    model_id: int | None
    model: tuple[str, str] | None
    brief: Brief


def open_wakeup(session: Session, fleet: Fleet, name: str, slot: str | None) -> Plan | None:
    """Take up the strategy's unfinished wakeup, or begin one. None if there is nothing to do."""
    strategy = lock_strategy(session, name)
    if name not in fleet.mandates or not strategy.enabled or strategy.paused:
        return None
    if meta.is_paused(session):
        return None
    mine = {"strategy": name, "slot": slot}
    if wakeup := session.exec(_unfinished(), params=mine).first():
        return _take_up(session, fleet, strategy, wakeup)
    if slot is not None and session.exec(_in_slot(), params=mine).first():
        return None
    return _begin(session, fleet, strategy, slot)


@cache
def _unfinished() -> SelectOfScalar[Wakeup]:
    mine = Wakeup.strategy == bindparam("strategy")
    return select(Wakeup).where(mine, col(Wakeup.status).in_(UNFINISHED))


@cache
def _in_slot() -> SelectOfScalar[str]:
    mine = Wakeup.strategy == bindparam("strategy")
    return select(Wakeup.id).where(mine, Wakeup.slot == bindparam("slot"))


def next_brief(session: Session, fleet: Fleet, strategy: Strategy) -> Brief:
    """What the strategy would review now, before evidence. It changes nothing."""
    now, rules = fleet.clock.now(), fleet.settings.wakeup
    waiting = groups.queue(session, strategy.id, now, fleet.settings)
    if fleet.mandates[strategy.id].algorithm:
        return _brief(session, fleet, strategy, groups.choose_events(waiting, rules.group_size))
    brief = _brief(session, fleet, strategy, groups.choose_group(waiting, rules.group_size))
    return fitted(brief, fleet.settings)


def fitted(brief: Brief, settings: Settings) -> Brief:
    """With only as many markets as every model of the pool can read."""
    rules, room = settings.wakeup, brief.room(settings.models)
    fitting = groups.shrink_to_fit(
        list(brief.cards), lambda cards: brief.fits(replace(brief, cards=cards), rules, room)
    )
    return replace(brief, cards=fitting)


def _brief(session: Session, fleet: Fleet, strategy: Strategy, markets: list[str]) -> Brief:
    mandate = fleet.mandates[strategy.id]
    cards = groups.cards(session, strategy.id, markets) if markets else []
    return Brief(mandate.front.title, mandate.body, fleet.clock.now(), strategy.notes, cards)


def _begin(session: Session, fleet: Fleet, strategy: Strategy, slot: str | None) -> Plan | None:
    brief = next_brief(session, fleet, strategy)
    if not brief.cards:
        return None
    wakeup = Wakeup(
        id=f"{strategy.id}-{strategy.wakeups + 1}",
        time=brief.now,
        strategy=strategy.id,
        slot=slot,
        version=fleet.mandates[strategy.id].version,
        markets=[card.id for card in brief.cards],
    )
    if fleet.mandates[strategy.id].algorithm is None:
        pool = availability.pool_rows(session, fleet.settings)
        roll = availability.roll_for(pool, fleet.settings, wakeup.id, fleet.router.wall.now())
        if roll is None:
            return None
        wakeup.model_id, wakeup.roll, wakeup.weights = roll.model.id, roll.value, roll.weights
    strategy.wakeups += 1
    session.add(wakeup)
    return _plan(session, wakeup, brief)


def _take_up(session: Session, fleet: Fleet, strategy: Strategy, wakeup: Wakeup) -> Plan | None:
    """The roll stands. So does the group, once a reply to it has been paid for."""
    paid = select(Call.id).where(Call.wakeup == wakeup.id, Call.status != "error")
    if session.exec(paid).first():
        return _plan(session, wakeup, _brief(session, fleet, strategy, wakeup.markets))
    brief = next_brief(session, fleet, strategy)
    if not brief.cards:
        return None
    wakeup.markets = [card.id for card in brief.cards]
    wakeup.version = fleet.mandates[strategy.id].version
    return _plan(session, wakeup, brief)


def _plan(session: Session, wakeup: Wakeup, brief: Brief) -> Plan:
    model = session.get(Model, wakeup.model_id) if wakeup.model_id else None
    named = (model.name, model.litellm_id) if model else None
    return Plan(wakeup.id, wakeup.strategy, wakeup.model_id, named, brief)
