"""Counts the answers that a board leaves out. `ledger.exclusions` decides which they are."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlmodel import Session, col, func

from modelrank.display.formats import count, listed
from modelrank.leaderboard.fetching import during
from modelrank.ledger.exclusions import IN_WORDS, applies_to
from modelrank.ledger.tables import Bet, Forecast
from modelrank.ledger.tables.exclusions import Exclusion
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.ledger.windows import Span


@dataclass(frozen=True)
class Excluded:
    """How many rows of a board's period are kept out of every score for one reason."""

    reason: str
    markets: int
    forecasts: int
    bets: int
    panel_answers: int

    def __str__(self) -> str:
        sizes = {"forecast": self.forecasts, "bet": self.bets, "panel answer": self.panel_answers}
        rows = listed([count(size, name) for name, size in sizes.items() if size])
        return f"Left out: {rows} on {count(self.markets, 'market')}, {IN_WORDS[self.reason]}."


def excluded_in(session: Session, span: Span) -> list[Excluded]:
    found = [
        _rows(session, Forecast, Forecast.time, span),
        _rows(session, Bet, Bet.position_opened_at, span),
        _rows(session, PanelAnswer, PanelAnswer.time, span.of_panels),
    ]
    result = []
    for reason in IN_WORDS:
        own = [[row for row in rows if row.reason == reason] for rows in found]
        if markets := {row.market for rows in own for row in rows}:
            sizes = (sum(row.size for row in rows) for rows in own)
            result.append(Excluded(str(reason), len(markets), *sizes))
    return result


def _rows(session: Session, table: Any, time: Any, span: Span) -> list[Any]:
    """Returns the number of the table's excluded rows in the span, by reason and market."""
    kind = col(Exclusion.reason), col(Exclusion.market)
    query = select(*kind, func.count(table.id.distinct()).label("size")).group_by(*kind)
    query = query.where(applies_to(table), table.market.in_(select(col(Exclusion.market))))
    return list(session.execute(query.where(*during(time, span))))
