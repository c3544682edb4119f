"""Reads wakeups, bets, forecasts, calls and positions a page at a time, with their markets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Integer
from sqlmodel import Session, col, func, select

from modelrank.config.errors import NotFound
from modelrank.leaderboard.corrections import Correction, read_corrections
from modelrank.leaderboard.selection import Selection
from modelrank.ledger.exclusions import Exclusions
from modelrank.ledger.outcomes import DECIDED, yes_value
from modelrank.ledger.pool import Member
from modelrank.ledger.tables import Bet, Call, Forecast, Market, Position, Resolution, Wakeup
from modelrank.ledger.tables.exclusions import Exclusion
from modelrank.ledger.tables.seal import CostCorrection
from modelrank.market.resolution import holding_value
from modelrank.web.queries.paging import PAGE, RowPage, SortOrder

T = TypeVar("T")
# A replay's wakeups can share a time. Sorting by the id's length then puts number 10 after 9.
WAKEUPS = SortOrder(
    Wakeup, (col(Wakeup.time), func.length(Wakeup.id, type_=Integer), col(Wakeup.id))
)
BETS = SortOrder(Bet, (col(Bet.id),))
FORECASTS = SortOrder(Forecast, (col(Forecast.id),))
CALLS = SortOrder(
    Call, (col(Call.time), col(Call.id)), unread=(Call.prompt, Call.reply, Call.detail)
)
POSITIONS = SortOrder(Position, (col(Position.opened_at), col(Position.market)))


@dataclass(frozen=True)
class MarketSummary:
    """The facts about a market that are shown beside a bet, a forecast or another row about it.

    `yes_pays` is what the outcome pays for a YES share. `correction` is the latest change to the
    outcome, if there was one.
    """

    question: str
    price: float
    decided: bool
    outcome: str | None
    yes_pays: float | None
    correction: Correction | None
    market: str
    exclusions: Exclusions

    def excluded(self, row: Any) -> str | None:
        """Returns why no board counts this forecast, bet or panel answer, or None if it counts."""
        return self.exclusions.reason(self.market, row)

    def profit(self, bet: Bet) -> float | None:
        """Returns the bet's profit: None until the market is decided, and 0 if it was cancelled."""
        if not self.decided:
            return None
        return 0.0 if self.yes_pays is None else _profit(bet, self.yes_pays)

    def profit_so_far(self, bet: Bet) -> float:
        """Returns the bet's profit, valued at the current price until the market is decided."""
        profit = self.profit(bet)
        return _profit(bet, self.price) if profit is None else profit

    def worth(self, shares: float) -> float:
        """Returns a holding's value, at today's price if the market is undecided or cancelled.

        `shares` is positive for YES shares and negative for NO shares.
        """
        paying = self.yes_pays if self.decided else None
        return holding_value(shares, self.price if paying is None else paying)


def _profit(bet: Bet, yes_pays: float) -> float:
    return bet.shares * (yes_pays if bet.side == "YES" else 1 - yes_pays) - bet.stake


def find(session: Session, table: type[T], name: str) -> T:
    row = session.get(table, name)
    if row is None:
        raise NotFound(f'There is no {table.__name__.lower()} "{name}".')
    return row


def model_named(members: Mapping[int, Member], label: str) -> int:
    for model_id, member in members.items():
        if member.label == label:
            return model_id
    raise NotFound(f'There is no model "{label}".')


def listed(
    session: Session, order: SortOrder[T], of: Selection, after: Any = None, limit: int = PAGE
) -> RowPage[T]:
    """Returns one page of the rows that the selection `of` matches, following the row `after`."""
    where = [*of.conditions(order.table), *order.older_than(session, after)]
    return order.first(session, where, limit)


def open_positions(
    session: Session, strategy: str, after: str | None = None, limit: int = PAGE
) -> RowPage[Position]:
    mine = col(Position.strategy) == strategy
    held = [mine, col(Position.settled) == False, col(Position.shares) != 0]  # noqa: E712
    return POSITIONS.first(session, held + POSITIONS.older_than(session, after, mine), limit)


def subjects(session: Session, markets: Iterable[str]) -> dict[str, MarketSummary]:
    """Returns the question, price and outcome of each of these markets, keyed by its id."""
    shown: Any = (Market.id, Market.question, Market.price, DECIDED, Market.outcome)
    shown += (Market.resolution_probability,)
    names = set(markets)
    corrections = read_corrections(session, col(Resolution.market).in_(names))
    latest = {each.market: each for each in reversed(corrections)}
    exclusions = Exclusions(session, col(Exclusion.market).in_(names))
    query = select(*shown).where(col(Market.id).in_(names))
    return {
        name: MarketSummary(
            *(question, price, bool(decided), outcome, yes_value(outcome, chance)),
            *(latest.get(name), name, exclusions),
        )
        for name, question, price, decided, outcome, chance in session.execute(query)
    }


def cost_corrections(session: Session, calls: Sequence[Call]) -> dict[int, CostCorrection]:
    """Returns the latest correction that changed each call's cost, keyed by the call's id."""
    query = select(CostCorrection).where(col(CostCorrection.call_id).in_([x.id for x in calls]))
    found = session.exec(query.order_by(col(CostCorrection.id)))
    return {row.call_id: row for row in found if row.old_cost_usd != row.cost_usd}


def subjects_of(
    session: Session, rows: Iterable[Any], also: str | None = None
) -> dict[str, MarketSummary]:
    """Returns the facts about each row's market, and about the market `also`, keyed by id.

    A wakeup covers several markets, and only its first is included.
    """
    names = [x for r in rows for x in (r.markets[:1] if isinstance(r, Wakeup) else [r.market])]
    return subjects(session, [*names, also] if also else names)
