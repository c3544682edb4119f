"""Outcomes that were changed or withdrawn, and so changed figures that had been shown."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func

from modelrank.display.formats import percent
from modelrank.leaderboard.selection import Condition, Selection
from modelrank.ledger.database import batches
from modelrank.ledger.tables import Bet, Forecast, Market, Resolution


@dataclass(frozen=True)
class Correction:
    """`step` is the id of its row of resolutions. `after` is None for a withdrawal."""

    step: int
    time: datetime
    market: str
    question: str
    before: str
    after: str | None

    def __str__(self) -> str:
        if self.after is None:
            return f"the outcome {self.before} was withdrawn"
        return f"the outcome was corrected from {self.before} to {self.after}"


def outcome_in_words(outcome: str, probability: float | None) -> str:
    return {"CANCEL": "cancelled", "MKT": f"MKT at {percent(probability)}"}.get(outcome, outcome)


def read_corrections(session: Session, *where: Condition) -> list[Correction]:
    """Newest first. An outcome that follows a withdrawal corrects the one that was withdrawn."""
    return [
        Correction(
            step=row.id,
            time=row.time,
            market=row.market,
            question=row.question,
            before=outcome_in_words(row.before, row.probability_before),
            after=row.outcome and outcome_in_words(row.outcome, row.probability),
        )
        for row in session.execute(_steps_after_an_outcome().where(*where))
    ]


@cache
def _steps_after_an_outcome() -> Any:
    step: Any = Resolution
    earlier: Any = aliased(Resolution)
    before: Any = aliased(Resolution)
    last_outcome = select(func.max(earlier.id)).where(
        earlier.market == step.market, earlier.id < step.id, earlier.outcome.is_not(None)
    )
    return (
        select(step.id, step.time, step.market, col(Market.question))
        .add_columns(step.outcome, step.probability)
        .add_columns(before.outcome.label("before"), before.probability.label("probability_before"))
        .select_from(step)
        .join(before, before.id == last_outcome.correlate(step).scalar_subquery())
        .join(Market, col(Market.id) == step.market)
        .where(step.kind != "paid")
        .order_by(step.id.desc())
    )


def bearing_on(
    session: Session, corrections: Iterable[Correction], selection: Selection
) -> list[Correction]:
    """Those of the markets on which the selection has a bet or a forecast, of any status."""
    corrections = list(corrections)
    met: set[str] = set()
    tables: tuple[Any, ...] = Bet, Forecast
    for markets in batches(sorted({each.market for each in corrections})):
        for table in tables:
            chosen = replace(selection, status=None).conditions(table)
            query = select(table.market).where(table.market.in_(markets), *chosen)
            met.update(session.scalars(query.distinct()))
    return [each for each in corrections if each.market in met]
