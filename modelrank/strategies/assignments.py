"""Handing open markets to the strategies that they match."""

from collections import defaultdict
from datetime import datetime

from sqlmodel import Session, col, or_, select

from modelrank.ledger.database import lock
from modelrank.ledger.tables import Assignment, Market, Position
from modelrank.strategies.matching import Matcher, Subject

BATCH = 500


def assign_markets(session: Session, matcher: Matcher, now: datetime) -> None:
    """Match the open markets that are new, or that were last matched against other mandates."""
    lock(session, "assignments")
    stale = or_(col(Market.matched_with).is_(None), Market.matched_with != matcher.digest)
    query = select(Market).where(Market.status == "open", stale).order_by(col(Market.id))
    while markets := session.exec(query.limit(BATCH).with_for_update(key_share=True)).all():
        _assign(session, list(markets), matcher, now)
        session.flush()


def _assign(session: Session, markets: list[Market], matcher: Matcher, now: datetime) -> None:
    ids = [market.id for market in markets]
    current: dict[str, dict[str, Assignment]] = defaultdict(dict)
    for known in session.exec(select(Assignment).where(col(Assignment.market).in_(ids))):
        current[known.market][known.strategy] = known
    holding = select(Position.strategy, Position.market).where(Position.shares != 0)
    held = set(session.exec(holding.where(col(Position.market).in_(ids))))
    matches = matcher.match([Subject(m.question, m.description, m.group) for m in markets])
    for market, found in zip(markets, matches, strict=True):
        market.matched_with = matcher.digest
        for match in found:
            row = current[market.id].pop(match.strategy, None)
            if row is None:
                row = Assignment(strategy=match.strategy, market=market.id, assigned_at=now)
            row.relevance = match.relevance
            session.add(row)
        for row in current[market.id].values():
            # A strategy keeps reviewing what it holds, even once its mandate has moved on.
            if (row.strategy, market.id) not in held:
                session.delete(row)
