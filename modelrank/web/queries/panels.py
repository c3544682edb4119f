"""Reads what each entrant said on a panel, for the pages of markets and wakeups.

A *panel* is every entrant's answer to the same markets. An *event* is one question made of several
markets, its *legs*. A leg that is priced near 0 or 1 gets no panel row of its own. Each entrant
still answered it as part of the event, so those answers are read from the answers to the event.
"""

from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, select

from modelrank.ledger.tables.market_events import EventAnswer, MarketLeg
from modelrank.ledger.tables.panels import SEARCHED, CaughtUpAnswer, PanelAnswer, PanelSeat


@dataclass(frozen=True)
class PanelForecast:
    """One entrant's answer about one market, on a question that all entrants were asked.

    `probability` is None if `status` is hold (it declined) or invalid. `caught_up` is true if the
    answer was given later, to the stored question. `attempt` is the key under which its calls are
    stored.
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
    """Returns the answers about a market from each time that all entrants were asked about it.

    The newest come first, and among those of one time the highest probability.
    """
    own = select(PanelAnswer.wakeup).where(PanelAnswer.market == market)
    of_event = select(EventAnswer.wakeup).join(MarketLeg, col(MarketLeg.event) == EventAnswer.event)
    of_event = of_event.where(MarketLeg.market == market, col(EventAnswer.on_panel))
    wakeups = {*session.exec(own), *session.exec(of_event)}
    found = [row for row in _of_wakeups(session, wakeups) if row.market == market]
    return sorted(found, key=lambda row: (row.time, row.probability or 0), reverse=True)


def of_wakeup(session: Session, wakeup: str) -> dict[int, list[PanelForecast]]:
    """Returns the answers of all entrants that were asked the question of one turn, by model id.

    An entrant that is due to answer but has not yet done so has an empty list.
    """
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
        # The markets of one multi-market answer share its status and its reason.
        sibling = next((found[key] for key in keys if key in found), None)
        for key, price, chance in zip(keys, answer.prices, answer.probabilities, strict=True):
            if sibling and key not in found:
                found[key] = replace(sibling, market=key[2], price=price, probability=chance)
    return list(found.values())
