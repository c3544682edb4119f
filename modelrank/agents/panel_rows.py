"""Stores an entrant's answer to a panel, as one row for each market."""

from collections.abc import Collection
from typing import Any

from sqlmodel import Session

from modelrank.agents.event_rows import add_event_rows
from modelrank.entrants.brief import MarketBrief
from modelrank.entrants.entrant import Attempt
from modelrank.forms.binary import Forecasts
from modelrank.ledger.database import append
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.router.request import Answer


def add_rows(
    session: Session,
    brief: MarketBrief,
    markets: Collection[str],
    model_id: int,
    attempt: Attempt,
    answer: Answer[Forecasts],
) -> None:
    """Stores the answer's rows for `markets`, which are the brief's markets that get this panel.

    The answers to the events that hold those markets are stored too.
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
