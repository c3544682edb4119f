"""Reads events from the ledger, with the state of each of their markets.

An *event* is one question made of several markets, which are its *legs*. It is a *choice* among
outcomes, or a *ladder* of thresholds (*rungs*) on one figure. An event *stands* if it has at least
two legs and they fit its form. Otherwise its markets are treated as an ordinary group.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from sqlalchemy import bindparam, case, select
from sqlmodel import Session, col

from modelrank.ledger.database import batches
from modelrank.ledger.outcomes import DECIDED
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.market_events import MarketEvent, MarketLeg
from modelrank.stats.coherence import out_of_order
from modelrank.stats.events import Event, Leg

LEGS_THAT_STAND = select(col(MarketLeg.market)).join(MarketEvent).where(col(MarketEvent.stands))
IS_LEG = LEGS_THAT_STAND.where(col(MarketLeg.market) == Market.id).correlate(Market).exists()
_EVENTS_OF = select(col(MarketLeg.event)).where(col(MarketLeg.market).in_(bindparam("markets")))


@dataclass(frozen=True)
class LegState:
    question: str
    price: float
    # YES, NO, MKT or CANCEL; None until `outcomes.DECIDED` holds
    outcome: str | None
    decided_at: datetime | None


@dataclass(frozen=True)
class StoredEvent:
    """A question made of several markets (legs), with the state of each by market id in `states`.

    Legs that have thresholds are sorted by them. `stands` is False if the event has one leg only,
    or legs that do not fit its form, such as a choice whose legs have thresholds.
    """

    event: Event
    states: dict[str, LegState]
    stands: bool

    @property
    def conflict(self) -> str | None:
        """Returns how the outcomes of the event's markets contradict each other, or None.

        An event with a conflict is paid out as its outcomes say, but is not scored.
        """
        unsettled = {x for x, state in self.states.items() if state.outcome not in ("YES", "NO")}
        settled = self.event.ruling_out(unsettled)
        outcomes = [float(self.states[market].outcome == "YES") for market in settled.markets]
        if settled.form == "ladder":
            is_wrong = out_of_order(outcomes, settled.rungs)
            return "its rungs settled out of order" if is_wrong else None
        if sum(outcomes) > 1:
            return "more than one leg ended YES"
        if settled.exhaustive and not unsettled and not any(outcomes):
            return "one leg had to end YES, and none did"
        return None

    def asking(self, markets: Collection[str]) -> Event:
        """Returns the event cut down to `markets`, for asking about those alone.

        Its other markets are dropped if they are settled, unless one may have won a choice among
        outcomes. Those not dropped are counted together as one remainder.
        """
        others = {x: state for x, state in self.states.items() if x not in markets}
        over = ("NO",) if self.event.form == "choice" else ("NO", "YES", "MKT", "CANCEL")
        event = self.event.ruling_out([x for x, state in others.items() if state.outcome in over])
        return event.leaving_out({market: state.price for market, state in others.items()})


def events_of(session: Session, markets: Collection[str]) -> list[StoredEvent]:
    """Returns, whole, every valid question of several markets that includes one of `markets`."""
    ids: set[str] = set()
    for batch in batches(list(markets)):
        ids.update(session.scalars(_EVENTS_OF, {"markets": batch}))
    return [stored for stored in load_events(session, ids) if stored.stands] if ids else []


def asked_events(session: Session, markets: Sequence[str]) -> list[Event]:
    return events_among(events_of(session, markets), markets)


def events_among(events: Iterable[StoredEvent], markets: Sequence[str]) -> list[Event]:
    """Returns the events cut down to their markets in `markets`, in the order of `markets`.

    An event with only one market there is left out, so that it is asked as an ordinary market.
    """
    place = {market: index for index, market in enumerate(markets)}
    asked = (x.asking(place) for x in events if not place.keys().isdisjoint(x.states))
    return sorted((x for x in asked if len(x.legs) > 1), key=lambda x: place[x.markets[0]])


def load_events(session: Session, ids: Collection[str] | None = None) -> Iterator[StoredEvent]:
    """Yields the events with these ids, or all, in id order, even those whose markets are too few
    or do not fit together.
    """
    columns: Any = (
        *(MarketEvent.__table__, MarketLeg.__table__),  # type: ignore[attr-defined]
        *(Market.question, Market.price, Market.decided_at),
        case((DECIDED, Market.outcome)).label("outcome"),
    )
    query = select(*columns).select_from(MarketEvent).join(MarketLeg).join(Market)
    query = query.order_by(col(MarketEvent.id), col(MarketLeg.market))
    queries = [query.where(col(MarketEvent.id).in_(x)) for x in batches(sorted(ids or ()))]
    for part in [query] if ids is None else queries:
        for _, rows in groupby(session.execute(part).all(), key=lambda row: row.id):
            yield _stored(sorted(rows, key=_order))


def conflicts(session: Session, since: datetime) -> dict[str, str]:
    """Returns, by event id, how the outcomes of its markets contradict each other. Only events with
    a market payable at or after `since` are checked.
    """
    recent = select(col(MarketLeg.event)).join(Market).where(col(Market.payable_at) >= since)
    found = load_events(session, set(session.scalars(recent)))
    return {x.event.id: conflict for x in found if x.stands and (conflict := x.conflict)}


def _order(row: Any) -> tuple[float, bool, float]:
    return row.threshold or 0.0, row.direction == "above", row.rank


def _stored(rows: Sequence[Any]) -> StoredEvent:
    first = rows[0]
    legs = tuple(Leg(x.market, x.label, x.threshold, x.direction) for x in rows)
    event = Event(first.id, first.form, legs, first.title, first.exhaustive, first.dated)
    states = {x.market: LegState(x.question, x.price, x.outcome, x.decided_at) for x in rows}
    return StoredEvent(event, states, first.stands and len(legs) > 1)
