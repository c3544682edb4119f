"""Answers that stay in the ledger, but that no board counts.

An *answer* is what one entrant said about one market in one wakeup: its forecast, its bets and its
row on the panel. It is *excluded* when it is no fair test of foresight. Its cost still counts, as
in a cancelled market. Every query that scores such rows adds the condition `counts`:

    select(Forecast).where(counts(Forecast))
"""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, ScalarSelect, select
from sqlmodel import Session, and_, col, or_

from modelrank.ledger.database import append
from modelrank.ledger.tables.exclusions import Exclusion


class ExclusionReason(StrEnum):
    """Why an answer is excluded. The values are stored in sealed rows, so none may change."""

    REWORDED = "reworded"
    IN_PLAY = "in_play"
    DRAFTER = "drafter"


IN_WORDS: dict[str, str] = {
    ExclusionReason.REWORDED: "made before the question was reworded",
    ExclusionReason.IN_PLAY: "made after play had begun",
    ExclusionReason.DRAFTER: "made by the model that drafted the question",
}


class AnswerKey(NamedTuple):
    """Identifies one entrant's answer, or every entrant's answer if `model_id` is None."""

    market: str
    wakeup: str
    model_id: int | None = None


class Exclusions:
    """The stored exclusions that match `where`, held in memory to check rows already loaded."""

    def __init__(self, session: Session, *where: Any) -> None:
        columns: Any = Exclusion.market, Exclusion.wakeup, Exclusion.model_id, Exclusion.reason
        found = session.execute(select(*columns).where(*where).order_by(col(Exclusion.id).desc()))
        self._reasons: dict[AnswerKey, str] = {AnswerKey(*key): why for *key, why in found}

    def reason(self, market: str, row: Any) -> str | None:
        """Returns why the answer about `market` is excluded, or None if it counts.

        `row` identifies the answer by its `wakeup` and `model_id`.
        """
        own = self._reasons.get(AnswerKey(market, row.wakeup, row.model_id))
        return own or self._reasons.get(AnswerKey(market, row.wakeup))


def exclude(
    session: Session, answers: Iterable[AnswerKey], reason: ExclusionReason, now: datetime
) -> None:
    rows = [x._asdict() | {"time": now, "reason": reason.value} for x in dict.fromkeys(answers)]
    append(session, Exclusion, rows)


def applies_to(table: Any) -> ColumnElement[bool]:
    """Returns the SQL condition that joins exclusions to the rows of `table` that they cover.

    The table must have `market`, `wakeup` and `model_id` columns.
    """
    whose = or_(col(Exclusion.model_id).is_(None), col(Exclusion.model_id) == table.model_id)
    return and_(Exclusion.market == table.market, Exclusion.wakeup == table.wakeup, whose)


def counts(table: Any, reason: ExclusionReason | None = None) -> ColumnElement[bool]:
    """Returns the SQL condition that a row of `table` is not excluded.

    If `reason` is given, exclusions for other reasons are ignored.
    """
    found = select(col(Exclusion.id)).where(applies_to(table)).correlate_except(Exclusion)
    if reason:
        found = found.where(col(Exclusion.reason) == reason.value)
    return ~found.exists()


def reason_of(table: Any) -> ScalarSelect[str]:
    """Returns SQL for the first reason why a row was excluded, which is NULL if the row counts."""
    found = select(col(Exclusion.reason)).where(applies_to(table)).correlate_except(Exclusion)
    return found.order_by(col(Exclusion.id)).limit(1).scalar_subquery()
