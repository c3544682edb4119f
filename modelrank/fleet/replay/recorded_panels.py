"""Stores a recorded tape's panels: each one's answers, and a brief that a newcomer can be asked.

A *panel* is several models' answers to the same market at the same time. A tape with a `panel`
column lists those answers in rows of their own. In any other tape, a market's panel is the replies
at its earliest forecast time.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import cast

from sqlmodel import Session, select

from modelrank.agents import stored_briefs
from modelrank.agents.context import Fleet
from modelrank.agents.panel_rows import market_rows
from modelrank.entrants.brief import Card, MarketBrief
from modelrank.entrants.entrant import Attempt
from modelrank.feeds.records import Listing, RecordedCall, Tape
from modelrank.feeds.tape_calls import CAUGHT_UP
from modelrank.forms.binary import Forecasts
from modelrank.ledger import pool
from modelrank.ledger.database import append
from modelrank.ledger.tables import Call, Market, Model, Wakeup
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer, PanelBrief
from modelrank.router.purposes import CATCH_UP, Purpose
from modelrank.router.request import Answer, Status
from modelrank.stats.events import Event

# A tape holds no mandate, so the briefs that are made from one use this title and text.
TITLE = "Forecaster"
MANDATE = "Forecast each of these markets."


class InferredPanels:
    """The panels of a tape with no `panel` column. Only a model's first reply on a
    market counts.
    """

    def __init__(self, tape: Tape) -> None:
        calls = [] if tape.marks_panels else tape.calls
        earliest: dict[str, datetime] = {}
        for call in calls:
            if call.status in ("ok", "hold"):
                for listing in call.listings:
                    earliest.setdefault(listing.id, call.time)
        first: dict[tuple[str, str], str] = {}
        for call in calls:
            for listing in call.listings:
                if call.status != "error" and earliest.get(listing.id) == call.time:
                    first.setdefault((listing.id, call.model), call.wakeup)
        # For each wakeup, the markets for which its answer is part of the panel.
        self.markets: dict[str, list[str]] = defaultdict(list)
        openers: dict[str, str] = {}
        for (market, _), wakeup in first.items():
            self.markets[wakeup].append(market)
            openers.setdefault(market, wakeup)
        # The wakeups that gave some market's first panel answer, whose briefs are therefore stored.
        self.openers = set(openers.values())


def answer_of(call: RecordedCall) -> Answer[Forecasts]:
    forecasts = Forecasts(call.probabilities) if call.probabilities else None
    error = None if call.status in ("ok", "hold") else "recorded as a failed call"
    return Answer(cast(Status, call.status), forecasts, error)


def recorded_models(session: Session) -> dict[str, Model]:
    recorded = session.exec(select(Model).where(Model.litellm_id == pool.RECORDED))
    return {model.name: model for model in recorded}


def brief_of(
    fleet: Fleet, call: RecordedCall, cards: Sequence[Card], events: Sequence[Event] = ()
) -> MarketBrief:
    rules = fleet.settings.wakeup
    return MarketBrief(TITLE, MANDATE, call.time, "", cards, rules, call.evidence, events=events)


def call_row(call: RecordedCall, key: str, purpose: str, model: Model) -> Call:
    return Call(
        key=key,
        request_id=f"recorded/{key}",
        time=call.time,
        purpose=purpose,
        wakeup=call.wakeup,
        strategy=None if call.panel else call.strategy,
        model_id=model.id,
        status=call.status,
        cost_usd=call.cost_usd,
        cost_source=None if call.cost_usd is None else "recorded",
    )


def play_panels(fleet: Fleet, calls: Sequence[RecordedCall]) -> None:
    """Stores these panel answers without trading, skipping panels that an earlier run stored."""
    by_wakeup = defaultdict(list)
    for call in calls:
        by_wakeup[call.wakeup].append(call)
    with fleet.ledger.write() as session:
        models = recorded_models(session)
        for wakeup, answers in by_wakeup.items():
            if not session.exec(select(PanelBrief.id).where(PanelBrief.wakeup == wakeup)).first():
                _store_panel(session, fleet, answers, models)


def _store_panel(
    session: Session, fleet: Fleet, calls: Sequence[RecordedCall], models: dict[str, Model]
) -> None:
    first = next((call for call in calls if call.evidence), calls[0])
    seen = {x.id: _card(session, x) for call in calls for x in call.listings}
    wakeup = session.get(Wakeup, first.wakeup)
    if wakeup is None:
        wakeup = Wakeup(id=first.wakeup, time=first.time, strategy=first.strategy, status="hold")
        wakeup.markets, wakeup.finished_at = list(seen), first.time
        session.add(wakeup)
    wakeup.evidence = wakeup.evidence or first.evidence
    stored_briefs.keep(session, wakeup.id, brief_of(fleet, first, list(seen.values())))
    for call in calls:
        model, is_late = models[call.model], call.panel == CAUGHT_UP
        purpose: Purpose = CATCH_UP if is_late else "panel"
        key = f"{purpose}/{wakeup.id}/{model.id}"
        if wakeup.model_id == model.id and not is_late:
            # This answer also traded, and its call is billed only once.
            key = f"wakeup/{wakeup.id}"
        else:
            session.add(call_row(call, key, purpose, model))
        attempt = Attempt(fleet.router, key, purpose, wakeup.id)
        brief = brief_of(fleet, call, [_card(session, listing) for listing in call.listings])
        rows = market_rows(brief, seen, model.id, attempt, answer_of(call))
        asked = {"markets_asked": max(call.markets_asked, len(rows))}
        append(session, CaughtUpAnswer if is_late else PanelAnswer, [row | asked for row in rows])


def _card(session: Session, seen: Listing) -> Card:
    description = seen.description or session.get_one(Market, seen.id).description
    group = seen.group or seen.id
    return Card(seen.id, seen.question, description, group, seen.closes_at, seen.price)
