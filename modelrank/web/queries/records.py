"""Wakeups, bets, forecasts and positions, a page at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Integer
from sqlmodel import Session, col, func, select

from modelrank.config.errors import NotFound
from modelrank.leaderboard import withheld
from modelrank.ledger.outcomes import DECIDED, yes_value
from modelrank.ledger.tables import Bet, Call, Forecast, Market, Position, Strategy, Wakeup
from modelrank.web.context import Context
from modelrank.web.queries.paging import PAGE, Condition, Order, Slice

T = TypeVar("T")
# Within one instant of a replay, the length puts wakeup 10 after wakeup 9.
WAKEUPS = Order(Wakeup, (col(Wakeup.time), func.length(Wakeup.id, type_=Integer), col(Wakeup.id)))
BETS = Order(Bet, (col(Bet.id),))
FORECASTS = Order(Forecast, (col(Forecast.id),))
POSITIONS = Order(Position, (col(Position.opened_at), col(Position.market)))


@dataclass(frozen=True)
class Whose:
    """What a list is narrowed to. `until` leaves out that time and all later."""

    model_id: int | None = None
    strategy: str | None = None
    market: str | None = None
    status: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def conditions(self, table: Any) -> list[Condition]:
        equal = {key: getattr(self, key) for key in ("model_id", "strategy", "market", "status")}
        given = {key: value for key, value in equal.items() if value is not None}
        found = [self._column(table, key) == value for key, value in given.items()]
        found += [table.time >= self.since] if self.since else []
        return found + ([table.time < self.until] if self.until else [])

    def _column(self, table: Any, key: str) -> Any:
        """Beside a market it is hidden from its index, which SQLite would prefer and scan whole."""
        column = getattr(table, key)
        return func.coalesce(column, column) if self.market and key != "market" else column


@dataclass(frozen=True)
class Subject:
    """What a row shows of its market."""

    question: str
    price: float
    decided: bool
    outcome: str | None
    yes_pays: float | None

    def profit(self, bet: Bet) -> float | None:
        """None until the market is decided."""
        if not self.decided:
            return None
        if self.yes_pays is None:
            return 0.0
        return bet.shares * (self.yes_pays if bet.side == "YES" else 1 - self.yes_pays) - bet.stake

    def worth(self, shares: float) -> float:
        """At today's price. NO shares are negative."""
        return shares * self.price if shares > 0 else -shares * (1 - self.price)


def find(session: Session, table: type[T], name: str) -> T:
    row = session.get(table, name)
    if row is None:
        raise NotFound(f'There is no {table.__name__.lower()} "{name}".')
    return row


def model_named(context: Context, label: str) -> int:
    if label not in context.model_ids:
        raise NotFound(f'There is no model "{label}".')
    return context.model_ids[label]


def whose(
    context: Context,
    model: str | None,
    strategy: str | None,
    market: str | None = None,
    status: str | None = None,
) -> Whose:
    """A name that does not exist is refused, where an empty list would mislead."""
    return Whose(
        None if model is None else model_named(context, model),
        None if strategy is None else find(context.session, Strategy, strategy).id,
        None if market is None else find(context.session, Market, market).id,
        status,
    )


def listed(
    session: Session, order: Order[T], of: Whose, after: Any = None, limit: int = PAGE
) -> Slice[T]:
    where = [*of.conditions(order.table), *order.older_than(session, after)]
    return order.first(session, where, limit)


def open_positions(
    session: Session, strategy: str, after: str | None = None, limit: int = PAGE
) -> Slice[Position]:
    mine = col(Position.strategy) == strategy
    held = [mine, col(Position.settled) == False, col(Position.shares) != 0]  # noqa: E712
    return POSITIONS.first(session, held + POSITIONS.older_than(session, after, mine), limit)


def subjects(session: Session, markets: Iterable[str]) -> dict[str, Subject]:
    shown: Any = (Market.id, Market.question, Market.price, DECIDED, Market.outcome)
    shown += (Market.resolution_probability,)
    query = select(*shown).where(col(Market.id).in_(set(markets)))
    return {
        name: Subject(question, price, bool(decided), outcome, yes_value(outcome, probability))
        for name, question, price, decided, outcome, probability in session.execute(query)
    }


def subjects_of(
    session: Session, rows: Iterable[Any], also: str | None = None
) -> dict[str, Subject]:
    """Of each row's market. A wakeup is listed under the first of its group."""
    names = [x for r in rows for x in (r.markets[:1] if isinstance(r, Wakeup) else [r.market])]
    return subjects(session, [*names, also] if also else names)


def of_wakeup(session: Session, table: type[T], wakeup: str) -> list[T]:
    """Its calls, forecasts or bets, in the order they were made."""
    columns: Any = table
    return list(session.exec(select(table).where(columns.wakeup == wakeup).order_by(columns.id)))


def with_calls(context: Context, wakeup: Wakeup) -> tuple[Wakeup, list[Call]]:
    """As this site may show them."""
    calls = of_wakeup(context.session, Call, wakeup.id)
    if context.public:
        return withheld.in_public(context.session, wakeup, calls)
    return wakeup, calls
