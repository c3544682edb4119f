"""Excludes the answers that were given after a game had begun.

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
from modelrank.router.purposes import RANKED


def exclude_late_answers(session: Session, starts: Mapping[str, datetime], now: datetime) -> None:
    """Excludes from the boards each answer that was given once its market's game had begun.

    `starts` maps market ids to the start of play. Calling this again excludes nothing twice.
    """
    if not starts:
        return
    late = []
    for table in (Forecast, PanelAnswer):
        row: Any = table
        query = select(row.market, row.wakeup, row.model_id, row.time, _replied_at(row))
        query = query.where(row.market.in_(starts), counts(row)).order_by(row.id)
        for market, wakeup, model_id, time, replied in session.execute(query):
            if table is PanelAnswer and time >= starts[market]:
                # The prompt that all the entrants share was made during play. So no answer to it
                # counts, not even one that an entrant adds later.
                late.append(AnswerKey(market, wakeup))
            elif max(time, replied or time) >= starts[market]:
                late.append(AnswerKey(market, wakeup, model_id))
    exclude(session, late, ExclusionReason.IN_PLAY, now)


def _replied_at(row: Any) -> Any:
    """Returns SQL for the time of the last model call behind a `Forecast` or a `PanelAnswer`.

    The row's own time may be too early. A `PanelAnswer`, or a forecast that came too late to trade,
    is dated by when its prompt was made, and the model may have replied much later.
    """
    key = col(Call.key)
    own: Any
    if row is Forecast:
        own = col(Call.purpose).in_(RANKED)
    else:
        own = or_(key == row.attempt, key.startswith(row.attempt + "/"))
    return select(func.max(Call.time)).where(col(Call.wakeup) == row.wakeup, own).scalar_subquery()
