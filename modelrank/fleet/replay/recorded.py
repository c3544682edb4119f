"""Recorded forecasts: through calibration, sizing and the exchange, with no model called."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any, cast

from sqlmodel import Session, col, select

from modelrank.agents import groups
from modelrank.agents.context import Fleet
from modelrank.agents.drivers import Driver
from modelrank.agents.graph import carry_on
from modelrank.agents.opening import Plan
from modelrank.agents.panel_rows import add_rows
from modelrank.agents.steps import Steps
from modelrank.agents.trading import Result
from modelrank.config.models import ModelSettings
from modelrank.entrants.brief import MarketBrief
from modelrank.entrants.entrant import Recording
from modelrank.feeds.records import RecordedCall, Tape
from modelrank.forms.binary import Forecasts
from modelrank.ledger import meta, pool
from modelrank.ledger.market_events import asked_events
from modelrank.ledger.tables import UNFINISHED, Call, Model, Strategy, Wakeup
from modelrank.market import listings
from modelrank.router import spend
from modelrank.router.request import Answer, Status


def enrol_recorded(session: Session, fleet: Fleet, tape: Tape) -> None:
    """The tape's models are the pool, and its strategies the fleet."""
    meta.put(session, "pool", pool.RECORDED)
    names = sorted({call.model for call in tape.calls})
    pool.sync_pool(session, [ModelSettings(name=name, model=pool.RECORDED) for name in names])
    rules = fleet.settings.strategies
    for name in sorted({call.strategy for call in tape.calls}):
        cash = rules.starting_cash
        row = session.get(Strategy, name) or Strategy(id=name, starting_cash=cash, cash=cash)
        row.title, row.enabled = name, name not in rules.disabled
        session.add(row)


def finished(session: Session, calls: list[RecordedCall]) -> set[str]:
    query = select(Wakeup.id).where(Wakeup.time == calls[0].time)
    return set(session.exec(query.where(col(Wakeup.status).not_in(UNFINISHED))))


def panel_markets(tape: Tape) -> dict[str, list[str]]:
    """By wakeup, the markets in whose panel it has a row.

    A market's panel is the replies at its earliest forecast time, and of one model's, the first.
    """
    earliest: dict[str, datetime] = {}
    for call in tape.calls:
        if call.status in ("ok", "hold"):
            for listing in call.listings:
                earliest.setdefault(listing.id, call.time)
    first: dict[tuple[str, str], str] = {}
    for call in tape.calls:
        for listing in call.listings:
            if call.status != "error" and earliest.get(listing.id) == call.time:
                first.setdefault((listing.id, call.model), call.wakeup)
    found = defaultdict(list)
    for (market, _), wakeup in first.items():
        found[wakeup].append(market)
    return dict(found)


def play(fleet: Fleet, call: RecordedCall, on_panel: Collection[str]) -> Result:
    with fleet.ledger.write() as session:
        plan = _open(session, fleet, call, on_panel)
    return carry_on(fleet, Steps(fleet.ledger), plan)


def _open(session: Session, fleet: Fleet, call: RecordedCall, on_panel: Collection[str]) -> Plan:
    listings.mirror(session, call.listings, fleet.settings.exchange.liquidity)
    model = session.exec(select(Model).where(Model.name == call.model)).one()
    markets = [listing.id for listing in call.listings]
    is_new = session.get(Wakeup, call.wakeup) is None
    if is_new:
        who: dict[str, Any] = {"time": call.time, "strategy": call.strategy, "model_id": model.id}
        session.add(Wakeup(id=call.wakeup, markets=markets, **who))
        row = Call(
            key=f"wakeup/{call.wakeup}",
            request_id=f"recorded/{call.wakeup}",
            purpose="fleet",
            wakeup=call.wakeup,
            status=call.status,
            cost_usd=call.cost_usd,
            cost_source=None if call.cost_usd is None else "recorded",
            **who,
        )
        session.add(row)
        session.get_one(Strategy, call.strategy).wakeups += 1
        spend.count(model, row)
    cards = groups.cards(session, call.strategy, markets)
    events = asked_events(session, markets)
    brief = MarketBrief("", "", call.time, "", cards, fleet.settings.wakeup, events=events)
    forecasts = Forecasts(call.probabilities) if call.probabilities else None
    error = None if call.status in ("ok", "hold") else "recorded as a failed call"
    answer = Answer(cast(Status, call.status), forecasts, error)
    entrant = Recording(answer)
    plan = Plan(call.wakeup, call.strategy, model.id, model.name, Driver(), entrant, brief)
    if is_new:
        add_rows(session, brief, on_panel, model.id, plan.attempt(fleet), answer)
    return plan
