"""Defines the lists of wakeups, forecasts, bets and calls, the records behind the leaderboard.

A row's *shares* are what it contributes to the board's figures, such as a bet's profit or a call's
cost. They have nothing to do with the shares that a bet buys.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from fastapi import HTTPException
from sqlmodel import Session, col, func, select

from modelrank.leaderboard.board import coverage_of
from modelrank.leaderboard.selection import STATUSES, Selection
from modelrank.leaderboard.totals import scores_of, spend_by_entrant
from modelrank.ledger.pool import Member
from modelrank.ledger.tables import Bet, Call, Forecast, Market, Strategy
from modelrank.router import spend
from modelrank.web.queries import records
from modelrank.web.queries.filters import Filter
from modelrank.web.queries.paging import SortOrder

ROWS_AT_ONCE = 2000
Shares = dict[Any, dict[str, Any]]
"""Maps a row's id to what that row contributes to each of the board's figures, by name."""


@dataclass(frozen=True)
class ListKind:
    """One kind of list: its table, its order, and the figures that are shown beside each row.

    `shares` computes those figures for some rows, and `added` holds their names.
    """

    name: str
    order: SortOrder[Any]
    added: tuple[str, ...]
    shares: Callable[[Session, Sequence[Any]], Shares]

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
                records.find(session, table, name)
        model_id = None if asked.model is None else records.model_named(members, asked.model)
        return Selection(coverage, model_id, asked.strategy, asked.market, asked.status)

    def every_row(self, session: Session, selection: Selection) -> Iterator[tuple[Any, Any]]:
        """Yields every selected row, newest first, with what it adds to the board's figures."""
        after = None
        while True:
            found = records.listed(session, self.order, selection, after, ROWS_AT_ONCE)
            shares = self.shares(session, found.rows)
            yield from ((row, shares[row.id]) for row in found.rows)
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


def _of_wakeups(_session: Session, rows: Sequence[Any]) -> Shares:
    return {row.id: {} for row in rows}


def _of_bets(session: Session, rows: Sequence[Bet]) -> Shares:
    subjects = records.subjects_of(session, rows)
    found: Shares = {}
    for bet in rows:
        subject = subjects[bet.market]
        found[bet.id] = {"resolved": None, "total": None, "excluded": subject.excluded(bet)}
        if not found[bet.id]["excluded"]:
            found[bet.id] |= {"resolved": subject.profit(bet), "total": subject.profit_so_far(bet)}
    return found


def _of_forecasts(session: Session, rows: Sequence[Forecast]) -> Shares:
    found: Shares = {row.id: dict.fromkeys(FORECASTS.added) for row in rows}
    subjects = records.subjects_of(session, rows)
    for row in rows:
        found[row.id]["excluded"] = subjects[row.market].excluded(row)
    ids, weights, scores = scores_of(session, col(Forecast.id).in_(found))
    for place, scored in enumerate(ids.tolist()):
        found[scored] |= {
            "weight": float(weights[place]),
            "brier": float(scores["brier"][place]),
            "skill": float(scores["skill"][place]),
        }
    return found


def _of_calls(session: Session, rows: Sequence[Call]) -> Shares:
    ids = col(Call.id).in_([call.id for call in rows])
    found = session.exec(select(Call.id, spend.BILLED, spend.COST).where(ids))
    return {key: {"billed": bool(billed), "spend_usd": usd} for key, billed, usd in found}


WAKEUPS = ListKind("wakeups", records.WAKEUPS, (), _of_wakeups)
FORECASTS: ListKind = ListKind(
    "forecasts", records.FORECASTS, ("weight", "brier", "skill", "excluded"), _of_forecasts
)
BETS = ListKind("bets", records.BETS, ("resolved", "total", "excluded"), _of_bets)
CALLS = ListKind("calls", records.CALLS, ("billed", "spend_usd"), _of_calls)
LISTINGS = {listing.name: listing for listing in (WAKEUPS, FORECASTS, BETS, CALLS)}
