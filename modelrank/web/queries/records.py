"""Reads the records behind the leaderboard a page at a time: wakeups, forecasts, bets and calls.

Each kind has a `ListKind`, which filters and pages its rows. A row's *contribution* is what it adds
to the board's figures, such as a bet's profit or a call's cost. A `MarketSummary` holds what is
shown about a row's market.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, HTTPException, Query
from sqlalchemy import Integer
from sqlmodel import Session, col, func, select

from modelrank.config.errors import NotFound
from modelrank.leaderboard.board import coverage_of
from modelrank.leaderboard.corrections import Correction, read_corrections
from modelrank.leaderboard.selection import STATUSES, Selection
from modelrank.leaderboard.totals import scores_of, spend_by_entrant
from modelrank.ledger.exclusions import Exclusions
from modelrank.ledger.outcomes import DECIDED, yes_value
from modelrank.ledger.pool import Member
from modelrank.ledger.tables import (
    Bet,
    Call,
    Forecast,
    Market,
    Position,
    Resolution,
    Strategy,
    Wakeup,
)
from modelrank.ledger.tables.exclusions import Exclusion
from modelrank.ledger.tables.seal import CostCorrection
from modelrank.market.resolution import holding_value
from modelrank.router import spend
from modelrank.web.queries.paging import PAGE, RowPage, SortOrder

T = TypeVar("T")
Contributions = dict[Any, dict[str, Any]]
"""Maps a row's id to what that row contributes to each of the board's figures, by name."""
ROWS_AT_ONCE = 2000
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


def open_positions(
    session: Session, strategy: str, after: str | None = None, limit: int = PAGE
) -> RowPage[Position]:
    mine = col(Position.strategy) == strategy
    held = [mine, col(Position.settled) == False, col(Position.shares) != 0]  # noqa: E712
    return POSITIONS.first(session, held + POSITIONS.older_than(session, after, mine), limit)


def summaries_of(session: Session, rows: Iterable[Any], *also: str) -> dict[str, MarketSummary]:
    """Returns the facts about each row's market, and about the markets `also`, keyed by id.

    A `Wakeup`, which is one turn of a strategy, covers several markets. Only its first is included.
    """
    names = {x for r in rows for x in (r.markets[:1] if isinstance(r, Wakeup) else [r.market])}
    names.update(also)
    shown: Any = (Market.id, Market.question, Market.price, DECIDED, Market.outcome)
    shown += (Market.resolution_probability,)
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


@dataclass(frozen=True)
class Filter:
    """The conditions that narrow a list of wakeups (a strategy's turns), forecasts, bets or calls.

    With `window`, which numbers a period, or with `all_time`, the list has only the rows that the
    leaderboard of that period counts. Pages, the API and downloads all read the filter from the
    address, as the dependency `Asked`.
    """

    model: str | None = None
    strategy: str | None = None
    market: str | None = None
    status: str | None = None
    window: Annotated[int | None, Query(description="What this window's board counts.")] = None
    all_time: Annotated[bool, Query(description="What the all-time board counts.")] = False

    @property
    def query(self) -> dict[str, Any]:
        given = asdict(self) | {"all_time": "true" if self.all_time else None}
        return {name: value for name, value in given.items() if value is not None}

    def but(self, **changes: Any) -> "Filter":
        """Returns a copy of the filter with these fields changed."""
        return replace(self, **changes)


Asked = Annotated[Filter, Depends()]


@dataclass(frozen=True)
class ListKind(Generic[T]):
    """One kind of list: its table, its order, and the figures that are shown beside each row.

    `contributions` computes those figures for some rows, and `added` holds their names.
    """

    name: str
    order: SortOrder[T]
    added: tuple[str, ...]
    contributions: Callable[[Session, Sequence[Any]], Contributions]

    @property
    def table(self) -> Any:
        return self.order.table

    @property
    def statuses(self) -> list[str]:
        return list(STATUSES[self.table])

    @property
    def has_markets(self) -> bool:
        return self.table in (Bet, Forecast)

    def select(
        self, session: Session, members: Mapping[int, Member], now: datetime, asked: Filter
    ) -> Selection:
        """Turns a request's filter into a selection of this list's rows.

        An unknown model, strategy, market or status is refused, since an empty list would mislead.
        """
        if asked.status is not None and asked.status not in self.statuses:
            choices = ", ".join(self.statuses)
            raise HTTPException(422, f'Parameter "status": for {self.name}, one of {choices}.')
        coverage = None
        if asked.window is not None or asked.all_time:
            coverage = coverage_of(session, members, now, asked.window, all_time=asked.all_time)
        for table, name in ((Strategy, asked.strategy), (Market, asked.market)):
            if name is not None:
                find(session, table, name)
        model_id = None if asked.model is None else model_named(members, asked.model)
        return Selection(coverage, model_id, asked.strategy, asked.market, asked.status)

    def page(
        self, session: Session, selection: Selection, after: Any = None, limit: int = PAGE
    ) -> RowPage[T]:
        """Returns one page of the selected rows, newest first, following the row `after`."""
        where = [*selection.conditions(self.table), *self.order.older_than(session, after)]
        return self.order.first(session, where, limit)

    def every_row(self, session: Session, selection: Selection) -> Iterator[tuple[Any, Any]]:
        """Yields every selected row, newest first, with what it adds to the board's figures."""
        after = None
        while True:
            found: RowPage[Any] = self.page(session, selection, after, ROWS_AT_ONCE)
            contributions = self.contributions(session, found.rows)
            yield from ((row, contributions[row.id]) for row in found.rows)
            if (after := found.next) is None:
                return


@dataclass(frozen=True)
class UnknownCosts:
    """The counts that tell a reader how incomplete a total of spend is.

    `calls` counts the calls that were billed at an unknown cost. `left_out` counts those that add
    nothing to the total: the calls of a model whose spend is unknown, even if their own cost is
    known.
    """

    calls: int
    left_out: int


def unknown_costs(session: Session, selection: Selection) -> UnknownCosts | None:
    """Counts the selected calls of unknown cost, or returns None if every billed cost is known."""
    where = selection.conditions(Call)
    unknown = spend.BILLED, col(Call.cost_usd).is_(None)
    calls = session.exec(select(func.count()).select_from(Call).where(*unknown, *where)).one()
    if not calls:
        return None
    entrants = spend_by_entrant(session, *where)
    return UnknownCosts(calls, sum(row.calls for row in entrants if not row.is_known))


def _of_wakeups(_session: Session, rows: Sequence[Any]) -> Contributions:
    return {row.id: {} for row in rows}


def _of_bets(session: Session, rows: Sequence[Bet]) -> Contributions:
    summaries = summaries_of(session, rows)
    found: Contributions = {}
    for bet in rows:
        summary = summaries[bet.market]
        found[bet.id] = {"resolved": None, "total": None, "excluded": summary.excluded(bet)}
        if not found[bet.id]["excluded"]:
            found[bet.id] |= {"resolved": summary.profit(bet), "total": summary.profit_so_far(bet)}
    return found


def _of_forecasts(session: Session, rows: Sequence[Forecast]) -> Contributions:
    found: Contributions = {row.id: dict.fromkeys(FORECASTS.added) for row in rows}
    summaries = summaries_of(session, rows)
    for row in rows:
        found[row.id]["excluded"] = summaries[row.market].excluded(row)
    ids, weights, scores = scores_of(session, col(Forecast.id).in_(found))
    for place, scored in enumerate(ids.tolist()):
        found[scored] |= {
            "weight": float(weights[place]),
            "brier": float(scores["brier"][place]),
            "skill": float(scores["skill"][place]),
        }
    return found


def _of_calls(session: Session, rows: Sequence[Call]) -> Contributions:
    ids = col(Call.id).in_([call.id for call in rows])
    found = session.exec(select(Call.id, spend.BILLED, spend.COST).where(ids))
    return {key: {"billed": bool(billed), "spend_usd": usd} for key, billed, usd in found}


# In a replay, several turns can share a time. Sorting by the id's length puts number 10 after 9.
_WAKEUP_KEYS = col(Wakeup.time), func.length(Wakeup.id, type_=Integer), col(Wakeup.id)
_CALL_ORDER = SortOrder(
    Call, (col(Call.time), col(Call.id)), unread=(Call.prompt, Call.reply, Call.detail)
)
WAKEUPS = ListKind("wakeups", SortOrder(Wakeup, _WAKEUP_KEYS), (), _of_wakeups)
FORECASTS: ListKind[Forecast] = ListKind(
    "forecasts",
    SortOrder(Forecast, (col(Forecast.id),)),
    ("weight", "brier", "skill", "excluded"),
    _of_forecasts,
)
BETS = ListKind("bets", SortOrder(Bet, (col(Bet.id),)), ("resolved", "total", "excluded"), _of_bets)
CALLS = ListKind("calls", _CALL_ORDER, ("billed", "spend_usd"), _of_calls)
LISTINGS: dict[str, ListKind[Any]] = {
    listing.name: listing for listing in (WAKEUPS, FORECASTS, BETS, CALLS)
}
