"""Assigns open markets to the strategies that they match, and to algorithms that want them.

An *assignment* is a stored pair of a strategy and a market that it should review. A *near miss*
records a strategy that fitted a market, but lost it to one that fitted better.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from sqlmodel import Session, col, delete, or_, select

from modelrank.config.errors import FAULTS
from modelrank.config.logs import log
from modelrank.ledger.database import append, batches, lock
from modelrank.ledger.market_events import events_of
from modelrank.ledger.tables import Assignment, Market, Position
from modelrank.ledger.tables.wakeups import NearMiss
from modelrank.strategies.importing import describe
from modelrank.strategies.matching import Contest, Match, Matcher, Subject
from modelrank.strategies.rungs import as_offered

BATCH = 500


def assign_markets(session: Session, matcher: Matcher, now: datetime) -> None:
    """Assigns strategies to open markets that are new, or were matched before a strategy's edit."""
    lock(session, "assignments")
    stale = or_(col(Market.matched_with).is_(None), Market.matched_with != matcher.digest)
    query = select(Market).where(Market.status == "open", stale).order_by(col(Market.id))
    while markets := session.exec(query.limit(BATCH).with_for_update(key_share=True)).all():
        # Markets that form one question are matched together, so one of them brings in all the
        # others.
        legs = {x for stored in events_of(session, [m.id for m in markets]) for x in stored.states}
        fellows = _open_among(session, legs - {market.id for market in markets})
        _assign(session, [*markets, *fellows], legs, matcher, now)
        session.flush()


def _open_among(session: Session, ids: Collection[str]) -> list[Market]:
    """Returns the markets with these ids that are still open."""
    query = select(Market).where(Market.status == "open").order_by(col(Market.id))
    lots = (query.where(col(Market.id).in_(lot)) for lot in batches(sorted(ids)))
    return [market for lot in lots for market in session.exec(lot)]


def _assign(
    session: Session, markets: list[Market], legs: Collection[str], matcher: Matcher, now: datetime
) -> None:
    ids = [market.id for market in markets]
    current: dict[str, dict[str, Assignment]] = defaultdict(dict)
    for known in session.exec(select(Assignment).where(col(Assignment.market).in_(ids))):
        current[known.market][known.strategy] = known
    holding = select(Position.strategy, Position.market).where(Position.shares != 0)
    held = set(session.exec(holding.where(col(Position.market).in_(ids))))
    subjects = [Subject(m.question, m.description, m.group, m.id in legs) for m in markets]
    contests = matcher.contests(subjects)
    _note_near_misses(session, dict(zip(ids, contests, strict=True)))
    wanted = _wanted(session, matcher, markets) if matcher.algorithms else {}
    new = []
    for market, contest in zip(markets, contests, strict=True):
        market.matched_with = matcher.digest
        for match in [*contest.matches, *wanted.get(market.id, ())]:
            if row := current[market.id].pop(match.strategy, None):
                row.relevance = match.relevance
            else:
                pair = {"strategy": match.strategy, "market": market.id}
                new.append(pair | {"relevance": match.relevance, "assigned_at": now})
        for row in current[market.id].values():
            # A strategy keeps reviewing a market in which it holds shares, even if its subject no
            # longer fits.
            if (row.strategy, market.id) not in held:
                session.delete(row)
    append(session, Assignment, new)


def _note_near_misses(session: Session, contests: dict[str, Contest]) -> None:
    session.exec(delete(NearMiss).where(col(NearMiss.market).in_(contests)))
    misses = [
        {"strategy": loser, "market": market, "winner": contest.matches[0].strategy}
        for market, contest in contests.items()
        for loser in contest.losers
    ]
    append(session, NearMiss, misses)


def forget_near_misses(session: Session) -> None:
    """Deletes the records of which strategies almost got a market, for all paid markets."""
    lock(session, "assignments")
    paid = select(Market.id).where(Market.id == NearMiss.market, Market.status == "paid")
    session.exec(delete(NearMiss).where(paid.exists()))


def _wanted(session: Session, matcher: Matcher, markets: list[Market]) -> dict[str, list[Match]]:
    """Returns, by market id, a match for each algorithm that wants the market."""
    wanted: dict[str, list[Match]] = defaultdict(list)
    faults = {}
    for market in as_offered(session, markets):
        for name, chooser in matcher.algorithms.items():
            try:
                wanted[market.id] += [Match(name, 1.0)] if chooser.wants(market) else []
            except FAULTS as fault:
                faults[name] = describe(fault)
    for name, reason in faults.items():
        log.warning(
            "an algorithm failed to choose, and misses markets", strategy=name, error=reason
        )
    return wanted
