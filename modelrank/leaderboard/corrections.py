"""Finds outcomes that were changed or withdrawn, and so moved figures that had been shown."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import case, exists, select
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func

from modelrank.display.formats import minute, percent
from modelrank.leaderboard.selection import Condition, Selection
from modelrank.ledger.database import batches
from modelrank.ledger.outcomes import DECIDED
from modelrank.ledger.tables import Bet, Forecast, Market, Resolution, Wakeup
from modelrank.ledger.tables.market_events import EventAnswer, MarketLeg
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer


@dataclass(frozen=True)
class Correction:
    """One change to a market's outcome. `after` is None if the outcome was withdrawn.

    `step` is the id of its row of resolutions, and `before_time` is when the outcome that it
    replaces was last proposed or paid. An outcome that a person entered is used in the board's
    figures only once it is paid. Until then `counts_from` holds the time at which that payment is
    due.
    """

    step: int
    time: datetime
    market: str
    question: str
    before: str
    before_time: datetime
    after: str | None
    counts_from: datetime | None

    def __str__(self) -> str:
        if self.after is None:
            return f"the outcome {self.before} was withdrawn"
        done = f"the outcome was corrected from {self.before} to {self.after}"
        if self.counts_from is None:
            return done
        due = minute(self.counts_from)
        return f"{done}, which counts from its payout at {due}; until then neither counts"


def _outcome_in_words(outcome: str, probability: float | None) -> str:
    return {"CANCEL": "cancelled", "MKT": f"MKT at {percent(probability)}"}.get(outcome, outcome)


def read_corrections(session: Session, *where: Condition) -> list[Correction]:
    """Returns the ledger's corrections, newest first.

    An outcome that follows a withdrawal is taken to correct the outcome that was withdrawn.
    """
    return [
        Correction(
            step=row.id,
            time=row.time,
            market=row.market,
            question=row.question,
            before=_outcome_in_words(row.before, row.probability_before),
            before_time=row.before_time,
            after=row.outcome and _outcome_in_words(row.outcome, row.probability),
            counts_from=row.counts_from,
        )
        for row in session.execute(_steps_after_an_outcome().where(*where))
    ]


@cache
def _steps_after_an_outcome() -> Any:
    step: Any = Resolution
    earlier: Any = aliased(Resolution)
    before: Any = aliased(Resolution)
    later: Any = aliased(Resolution)
    last_outcome = select(func.max(earlier.id)).where(
        earlier.market == step.market, earlier.id < step.id, earlier.outcome.is_not(None)
    )
    is_last = ~exists().where(later.market == step.market, later.id > step.id).correlate(step)
    counts_from = case((is_last & ~DECIDED, col(Market.payable_at)))
    return (
        select(step.id, step.time, step.market, col(Market.question))
        .add_columns(step.outcome, step.probability, counts_from.label("counts_from"))
        .add_columns(before.outcome.label("before"), before.probability.label("probability_before"))
        .add_columns(before.time.label("before_time"))
        .select_from(step)
        .join(before, before.id == last_outcome.correlate(step).scalar_subquery())
        .join(Market, col(Market.id) == step.market)
        .where(step.kind != "paid")
        .order_by(step.id.desc())
    )


def bearing_on(
    session: Session,
    corrections: Iterable[Correction],
    traded: Selection | None,
    on_panels: Selection | None = None,
) -> list[Correction]:
    """Returns those corrections of outcomes whose markets have a row in either selection.

    `traded` selects bets and forecasts, and its filter on status is ignored. `on_panels` selects
    answers to the questions that all entrants were asked.
    """
    corrections = list(corrections)
    queries = [*(_traded(traded) if traded else ()), *(_asked(on_panels) if on_panels else ())]
    met: set[str] = set()
    for markets in batches(sorted({each.market for each in corrections})):
        for query in queries:
            wanted = query.where(query.selected_columns[0].in_(markets))
            met.update(session.scalars(wanted.distinct()))
    return [each for each in corrections if each.market in met]


def _traded(selection: Selection) -> list[Any]:
    """Returns queries for the markets on which the selection has a bet or a forecast."""
    tables: tuple[Any, ...] = Bet, Forecast
    chosen = replace(selection, status=None)
    return [select(table.market).where(*chosen.conditions(table)) for table in tables]


def _asked(selection: Selection) -> list[Any]:
    """Returns queries for the markets put to all entrants that the selection has answers on.

    They include each market of a question that is made of several.
    """
    if coverage := selection.coverage:
        selection = replace(selection, coverage=replace(coverage, span=coverage.span.of_panels))
    tables: tuple[Any, ...] = PanelAnswer, CaughtUpAnswer
    alone = [select(x.market).join(Wakeup).where(*selection.conditions(x)) for x in tables]
    as_leg = (
        select(col(MarketLeg.market))
        .join(EventAnswer, col(EventAnswer.event) == MarketLeg.event)
        .join(Wakeup)
        .where(col(EventAnswer.on_panel), *selection.conditions(EventAnswer))
    )
    return [*alone, as_leg]
