"""Events and their legs as rows: for `export events`, and for the columns of a tape."""

from collections.abc import Iterator
from typing import Any

from sqlmodel import Session

from modelrank.feeds.legs import threshold_time
from modelrank.ledger.market_events import load_events
from modelrank.stats.events import Event, Leg

LEG_COLUMNS = "form label threshold direction exhaustive event_title"
EVENT_COLUMNS = f"event market {LEG_COLUMNS} price outcome decided_at conflict"


def event_rows(session: Session) -> Iterator[dict[str, Any]]:
    """Yields a row for each leg of each event, as `export events` writes it."""
    for stored in load_events(session):
        shared = {"event": stored.event.id, "conflict": stored.conflict}
        for leg in stored.event.legs if stored.stands else ():
            state = vars(stored.states[leg.id])
            yield shared | state | _cells(stored.event, leg) | {"market": leg.id}


def tape_cells(session: Session) -> dict[str, dict[str, Any]]:
    """Returns, by market, the cells of a tape that describe the market's place in its event.

    An event whose outcomes conflict gets none, since a tape may not hold such an event.
    """
    sound = [x.event for x in load_events(session) if x.stands and not x.conflict]
    return {leg.id: _cells(event, leg) for event in sound for leg in event.legs}


def _cells(event: Event, leg: Leg) -> dict[str, Any]:
    return {
        "form": event.form,
        "label": leg.label,
        "threshold": threshold_time(leg.threshold or 0) if event.dated else leg.threshold,
        "direction": leg.direction,
        "exhaustive": event.exhaustive if event.form == "choice" else None,
        "event_title": event.title,
    }
