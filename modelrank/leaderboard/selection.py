"""Selects the rows behind a figure. One selection gives a list, its total and its download."""

import json
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Text, cast, exists
from sqlmodel import col, func, select

from modelrank.leaderboard.bill import WHOSE_CALL
from modelrank.leaderboard.board import Coverage
from modelrank.leaderboard.fetching import during
from modelrank.leaderboard.withheld import ON_SITE
from modelrank.ledger.exclusions import counts
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO
from modelrank.ledger.own_orders import first_order_time
from modelrank.ledger.tables import Bet, Call, Forecast, Market, Strategy, Wakeup
from modelrank.router.purposes import RANKED

Condition = ColumnElement[bool]
KNOWN_AT = func.coalesce(Market.decided_at, Market.created_at)
_BEFORE_OUTCOME = DECIDED & YES_OR_NO & (Forecast.time < KNOWN_AT)
IN_TIME = (col(Forecast.market) == Market.id) & _BEFORE_OUTCOME & counts(Forecast)
"""Joins a forecast to its market if it is not excluded, and came before an outcome of YES or NO."""
UNMOVED = Forecast.time <= func.coalesce(first_order_time(Forecast.market), Forecast.time)
"""This holds if we had placed no real order that could move the price before the forecast."""
OWN_CALL = col(Call.model_id) == WHOSE_CALL
"""This holds if a call is the entrant's own answer, and not a search or another model's help."""

_IS_SCORED = exists().where(IN_TIME).correlate(Forecast) & UNMOVED
_IS_DECIDED = exists().where(col(Bet.market) == Market.id, DECIDED).correlate(Bet)
STATUSES: dict[Any, dict[str, Condition]] = {
    Wakeup: {
        name: col(Wakeup.status) == name
        for name in ("forecast", "hold", "failed", "waiting", "started")
    },
    Forecast: {"scored": _IS_SCORED, "unscored": ~_IS_SCORED},
    Bet: {"decided": _IS_DECIDED, "open": ~_IS_DECIDED},
    Call: {
        "valid": OWN_CALL & col(Call.status).in_(("ok", "hold")),
        **{name: OWN_CALL & (col(Call.status) == name) for name in ("hold", "invalid", "error")},
    },
}


@dataclass(frozen=True)
class Selection:
    """A filter on wakeups (a strategy's turns), forecasts, bets or calls.

    A `coverage` holds the period and the models of one board, and keeps only the rows which that
    board counts. A model or strategy that is named is kept even if the board leaves it out.
    `status` is a key of the table's STATUSES.
    """

    coverage: Coverage | None = None
    model_id: int | None = None
    strategy: str | None = None
    market: str | None = None
    status: str | None = None

    def conditions(self, table: Any) -> list[Condition]:
        """Returns the SQL conditions on `table`.

        If the table has no `strategy` column, the query must join `Wakeup`, which has one.
        """
        named = {"model_id": self.model_id, "strategy": self.strategy}
        found: list[Condition] = [
            self._column(table, key) == value for key, value in named.items() if value is not None
        ]
        if self.market is not None:
            found.append(_about(table, self.market))
        if table is Call:
            found.append(ON_SITE)
        if self.status:
            found.append(STATUSES[table][self.status])
        if self.coverage:
            found += self._covered(table, self.coverage)
        return found

    def _column(self, table: Any, key: str) -> Any:
        if table is Call and key == "model_id":
            return WHOSE_CALL
        column = getattr(table if hasattr(table, key) else Wakeup, key)
        return unindexed(column) if self.market else column

    def _covered(self, table: Any, coverage: Coverage) -> list[Condition]:
        time = col(Bet.position_opened_at if table is Bet else table.time)
        found: list[Condition] = during(time, coverage.span)
        if table is Call:
            found.append(col(Call.purpose).in_(RANKED))
        if hasattr(table, "market"):
            found.append(counts(table))
        if self.strategy is None:
            off_the_board: Any = col(Strategy.algorithmic)
            if not coverage.all_time:
                off_the_board |= ~col(Strategy.enabled)
            strategy = getattr(table, "strategy", Wakeup.strategy)
            found.append(col(strategy).not_in(select(Strategy.id).where(off_the_board)))
        if self.model_id is None:
            whose = WHOSE_CALL if table is Call else unindexed(table.model_id)
            on_the_board = whose.in_(coverage.models)
            found.append(on_the_board | whose.is_(None) if self.strategy else on_the_board)
        return found


def _about(table: Any, market: str) -> Condition:
    if table is Call:
        return col(Call.wakeup).in_(_wakeups_about(market))
    if table is Wakeup:
        return col(Wakeup.id).in_(_wakeups_about(market))
    return col(table.market) == market


def _wakeups_about(market: str) -> Any:
    """Returns SQL for the turns that forecast the market, or were asked and gave no answer.

    No index reaches into a turn's list of markets, so that list is searched only for turns without
    a forecast.
    """
    answered = select(Forecast.wakeup).where(Forecast.market == market)
    # LIKE would ignore the case of letters on SQLite, and ids may differ in that alone.
    listed = cast(Wakeup.markets, Text)
    was_asked = func.replace(listed, json.dumps(market), "") != listed
    is_unanswered = col(Wakeup.status).in_(sorted(STATUSES[Wakeup].keys() - {"forecast"}))
    return answered.union(select(Wakeup.id).where(is_unanswered, was_asked))


def unindexed(column: Any) -> Any:
    """Returns SQL for the same value, written so that SQLite cannot use the column's index.

    SQLite would otherwise prefer that index to a better one, and then scan all of it.
    """
    return func.coalesce(column, column)
