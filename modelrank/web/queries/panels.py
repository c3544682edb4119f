"""What each entrant said on a panel, for the page of a market and that of a wakeup.

A leg of an event that is priced near 0 or 1 gets no panel row of its own. Each entrant answered it
all the same, as part of the event, so those answers are read from the answers to the event.
"""

from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, select

from modelrank.ledger.tables.market_events import EventAnswer, MarketLeg
from modelrank.ledger.tables.panels import SEARCHED, CaughtUpAnswer, PanelAnswer, PanelSeat


@dataclass(frozen=True)
class PanelForecast:
    """One entrant on one market. `probability` is None where the `status` is hold or invalid.

    It is `caught_up` if it was given later, to the stored brief. Its calls are under `attempt`.
    """

    market: str
    model_id: int
    wakeup: str
    time: datetime
    price: float
    probability: float | None
    status: str
    reason: str
    attempt: str
    caught_up: bool


def on_market(session: Session, market: str) -> list[PanelForecast]:
    """Newest panel first, and within one panel from the highest probability down."""
    own = select(PanelAnswer.wakeup).where(PanelAnswer.market == market)
    of_event = select(EventAnswer.wakeup).join(MarketLeg, col(MarketLeg.event) == EventAnswer.event)
    of_event = of_event.where(MarketLeg.market == market, col(EventAnswer.on_panel))
    wakeups = {*session.exec(own), *session.exec(of_event)}
    found = [row for row in _of_wakeups(session, wakeups) if row.market == market]
    return sorted(found, key=lambda row: (row.time, row.probability or 0), reverse=True)


def of_wakeup(session: Session, wakeup: str) -> dict[int, list[PanelForecast]]:
    """By model id. An entrant that is seated and has yet to answer has an empty list."""
    found: dict[int, list[PanelForecast]] = {}
    for row in _of_wakeups(session, {wakeup}):
        found.setdefault(row.model_id, []).append(row)
    for model_id in session.exec(select(PanelSeat.model_id).where(PanelSeat.wakeup == wakeup)):
        found.setdefault(model_id, [])
    return found


def _of_wakeups(session: Session, wakeups: set[str]) -> list[PanelForecast]:
    def rows(table: Any, *where: Any) -> Any:
        query = select(table).where(table.wakeup.in_(wakeups), *where)
        return session.exec(query.order_by(table.id)).all()

    later = rows(CaughtUpAnswer, CaughtUpAnswer.status != SEARCHED)
    shared = [field.name for field in fields(PanelForecast) if field.name != "caught_up"]
    found = {
        (row.wakeup, row.model_id, row.market): PanelForecast(
            **{name: getattr(row, name) for name in shared},
            caught_up=isinstance(row, CaughtUpAnswer),
        )
        for row in (*rows(PanelAnswer), *later)
    }
    for answer in rows(EventAnswer, col(EventAnswer.on_panel)):
        keys = [(answer.wakeup, answer.model_id, market) for market in answer.markets]
        # The legs of one event share their status and their reason.
        sibling = next((found[key] for key in keys if key in found), None)
        for key, price, chance in zip(keys, answer.prices, answer.probabilities, strict=True):
            if sibling and key not in found:
                found[key] = replace(sibling, market=key[2], price=price, probability=chance)
    return list(found.values())
