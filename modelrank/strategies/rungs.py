"""Recognising the markets that are rungs of a threshold ladder."""

from collections.abc import Collection

from sqlmodel import Session, col, select

from modelrank.ledger.tables.questions import Question
from modelrank.strategies.algorithm import Rung


def rungs_of(session: Session, markets: Collection[str]) -> dict[str, Rung]:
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
