"""Excluding the answers that were given after play had begun.

A source may give the start of a game late, or move it earlier. Trading halts as soon as that is
seen, but by then some answers may have been given while the score could be read.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlmodel import Session, col, func, or_

from modelrank.ledger.exclusions import AnswerKey, ExclusionReason, counts, exclude
from modelrank.ledger.tables import Call, Forecast
from modelrank.ledger.tables.panels import PanelAnswer


def exclude_late_answers(session: Session, starts: Mapping[str, datetime], now: datetime) -> None:
    """Excludes from the boards each answer that was given once its market's game had begun.

    `starts` maps market ids to the start of play. Calling this again excludes nothing twice.
    """
    if not starts:
        return
    # A panel answer is stamped with the time at which the question was put, but its model may have
    # replied much later, so the time of its last call is used.
    key = col(Call.key)
    own = or_(key == PanelAnswer.attempt, key.startswith(col(PanelAnswer.attempt) + "/"))
    replied = select(func.max(Call.time)).where(col(Call.wakeup) == PanelAnswer.wakeup, own)
    made_at: dict[Any, Any] = {Forecast: col(Forecast.time), PanelAnswer: replied.scalar_subquery()}
    late = []
    for table, time in made_at.items():
        query = select(time, col(table.market), col(table.wakeup), col(table.model_id))
        for made, *answer in session.execute(
            query.where(col(table.market).in_(starts), counts(table)).order_by(col(table.id))
        ):
            if made and made >= starts[answer[0]]:
                late.append(AnswerKey(*answer))
    exclude(session, late, ExclusionReason.IN_PLAY, now)
