"""Stores an entrant's answer as rows: one for each market, and one for each event.

The markets' rows are for a *panel*, in which entrants answer the same prompt so that they can be
compared. An *event* is one question made of several markets, and has a row of its own so that it
can be scored as a whole.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlmodel import Session

from modelrank.entrants.brief import MarketBrief
from modelrank.entrants.entrant import Attempt
from modelrank.forms.binary import Forecasts
from modelrank.ledger.database import append
from modelrank.ledger.tables.market_events import EventAnswer
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.router.request import Answer
from modelrank.stats.events import Event


def add_rows(
    session: Session,
    brief: MarketBrief,
    markets: Collection[str],
    model_id: int,
    attempt: Attempt,
    answer: Answer[Forecasts],
) -> None:
    """Stores an entrant's answer to `markets`, for comparison with others given the same prompt.

    `markets` may be only some of the prompt's. If one belongs to an event, a question made of
    several markets, the answer to the whole event is stored too.
    """
    append(session, PanelAnswer, market_rows(brief, markets, model_id, attempt, answer))
    said = brief.mended(answer).value or Forecasts({})
    events = [event for event in brief.events if not set(event.markets).isdisjoint(markets)]
    prices = {card.id: card.price for card in brief.cards}
    who = {"time": brief.now, "wakeup": attempt.wakeup, "model_id": model_id}
    add_event_rows(session, events, said, prices, on_panel=True, **who)


def market_rows(
    brief: MarketBrief,
    markets: Collection[str],
    model_id: int,
    attempt: Attempt,
    answer: Answer[Forecasts],
) -> list[dict[str, Any]]:
    """Returns the columns of a `PanelRow` for each of `markets`. The entrant must have replied."""
    said = brief.mended(answer).value or Forecasts({})
    unanswered = "hold" if answer.status in ("ok", "hold") else "invalid"
    return [
        {
            "time": brief.now,
            "market": card.id,
            "price": card.price,
            "closes_at": card.closes_at,
            "wakeup": attempt.wakeup,
            "model_id": model_id,
            "attempt": attempt.key,
            "markets_asked": len(brief.cards),
            "status": "ok" if card.id in said.probabilities else unanswered,
            "probability": said.probabilities.get(card.id),
            "reason": said.reasons.get(card.id, ""),
        }
        for card in brief.cards
        if card.id in markets
    ]


def add_event_rows(
    session: Session,
    events: Sequence[Event],
    said: Forecasts,
    prices: Mapping[str, float],
    **who: Any,
) -> None:
    """Stores one row for each event, with the probabilities that `said` gives to its markets.

    `said` must already be corrected so that each event's probabilities can all hold at once. `who`
    holds the columns time, wakeup, model_id and on_panel.
    """
    rows = [
        {
            "event": event.id,
            "form": event.form,
            "markets": event.markets,
            "prices": [prices[market] for market in event.markets],
            "probabilities": [said.probabilities.get(market) for market in event.markets],
            "moved": said.moved.get(event.id),
            **who,
        }
        for event in events
    ]
    append(session, EventAnswer, rows)
