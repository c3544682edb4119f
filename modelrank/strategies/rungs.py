"""Finds the terms of threshold markets, which ask whether a figure is above or below a value."""

from collections.abc import Collection, Sequence

from sqlmodel import Session, col, select

from modelrank.feeds.records import Listing
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.market_events import MarketEvent, MarketLeg
from modelrank.ledger.tables.questions import Question
from modelrank.strategies import algorithm
from modelrank.strategies.algorithm import Rung


def as_offered(session: Session, markets: Sequence[Market | Listing]) -> list[algorithm.Market]:
    """Returns the markets as `Algorithm.wants` sees them: with their terms, and no position."""
    rungs = rungs_of(session, [x.id for x in markets])
    offered = []
    for x in markets:
        about = x.description, x.group or x.id, x.closes_at
        offered.append(algorithm.Market(x.id, x.question, x.price, *about, rung=rungs.get(x.id)))
    return offered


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
