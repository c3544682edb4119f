"""Stores an answer to an event as one row, so that the event can be scored as a whole."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlmodel import Session

from modelrank.forms.binary import Forecasts
from modelrank.ledger.database import append
from modelrank.ledger.tables.market_events import EventAnswer
from modelrank.stats.events import Event


def add_event_rows(
    session: Session,
    events: Sequence[Event],
    said: Forecasts,
    prices: Mapping[str, float],
    **who: Any,
) -> None:
    """Stores one row for each of the events, with the probabilities that `said` gives its legs.

    `said` must already be coherent. `who` holds the columns time, wakeup, model_id and on_panel.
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
