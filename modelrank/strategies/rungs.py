"""Finds the terms of threshold markets, which ask whether a figure is above or below a value."""

from collections.abc import Collection

from sqlmodel import Session, col, select

from modelrank.ledger.tables import Market
from modelrank.ledger.tables.market_events import MarketEvent, MarketLeg
from modelrank.ledger.tables.questions import Question
from modelrank.strategies.algorithm import Rung


def rungs_of(session: Session, markets: Collection[str]) -> dict[str, Rung]:
    """Returns the threshold terms by market id, leaving out markets that have no threshold."""
    return _of_events(session, markets) | _generated(session, markets)


def _of_events(session: Session, markets: Collection[str]) -> dict[str, Rung]:
    query = select(MarketLeg, Market.source).select_from(MarketLeg).join(Market).join(MarketEvent)
    query = query.where(col(MarketLeg.market).in_(markets), col(MarketEvent.stands))
    return {
        leg.market: Rung(source, leg.event, "", "", leg.threshold, leg.direction)
        for leg, source in session.exec(query)
        if leg.threshold is not None and leg.direction is not None
    }


def _generated(session: Session, markets: Collection[str]) -> dict[str, Rung]:
    return {
        q.market: Rung(
            q.resolver,
            q.subject,
            q.measure,
            q.period,
            q.threshold,
            q.direction,
            q.terms.get("decimals"),
        )
        for q in session.exec(select(Question).where(col(Question.market).in_(markets)))
        if q.threshold is not None and q.direction is not None
    }
