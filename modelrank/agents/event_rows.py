"""An answer to each event of a brief, kept whole for the scores of events."""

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
    """`said` must be coherent. `who` holds the time, wakeup, model_id and on_panel."""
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
