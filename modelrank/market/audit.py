"""Checks the ledger against itself, by rebuilding every balance from the recorded rows.

Each check yields one message for each fault that it finds, and nothing if all is well.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import fsum, isclose
from typing import Any

from sqlalchemy import select
from sqlmodel import Session, col, func

from modelrank.ledger.outcomes import yes_value
from modelrank.ledger.seal_audit import audit_seal
from modelrank.ledger.tables import (
    Bet,
    Call,
    DailySpend,
    Forecast,
    Market,
    Payout,
    Position,
    Reservation,
    Resolution,
    Strategy,
    Wakeup,
)
from modelrank.ledger.tables.seal import CostCorrection
from modelrank.market import amm
from modelrank.market.resolution import holding_value

TOLERANCE = 1e-6


@dataclass
class _Holding:
    """One strategy's position in one market, as rebuilt from its bets and payouts.

    `paid` is the play money put in since the position last had no shares, and `staked` is all that
    was ever put in. Both are net of the money returned for pairs of YES and NO shares.
    """

    shares: float = 0.0
    paid: float = 0.0
    staked: float = 0.0
    paid_out: float = 0.0


@dataclass
class _Books:
    markets: dict[str, Any]
    holdings: dict[tuple[str, str], _Holding] = field(default_factory=lambda: defaultdict(_Holding))


def audit_ledger(session: Session, heads: Iterable[str] = ()) -> Iterator[str]:
    """Yields a message for every fault in the ledger, saying what was expected and what is there.

    The chain of hashes that detects altered rows is checked first, because it names the row that
    causes any later faults. `heads` is passed on to `audit_seal`.
    """
    yield from audit_seal(session, heads)
    books = _Books({market.id: market for market in _rows(session, Market)})
    yield from _bets(session, books)
    for payout in _rows(session, Payout):
        books.holdings[payout.strategy, payout.market].paid_out += payout.amount
    yield from _positions(session, books)
    yield from _payouts(books)
    yield from _balances(session, books)
    yield from _outcomes(session, books)
    yield from _provenance(session)
    yield from _spend(session)
    yield from _corrections(session)


def _rows(session: Session, table: Any) -> Any:
    query = select(table.__table__).order_by(*table.__table__.primary_key)
    return session.execute(query, execution_options={"yield_per": 10_000})


def _compare(what: str, expected: float, actual: float, within: float = TOLERANCE) -> Iterator[str]:
    if not isclose(expected, actual, rel_tol=1e-11, abs_tol=within):
        gap = actual - expected
        yield f"{what}: expected {expected:.10g}, found {actual:.10g} (gap {gap:+.3g})"


def _bets(session: Session, books: _Books) -> Iterator[str]:
    """Checks each bet against the pool's arithmetic, and adds it to `books.holdings`."""
    last_price: dict[str, float] = {}
    for bet in _rows(session, Bet):
        market, name = books.markets.get(bet.market), f"bet {bet.id}"
        if not (
            market and bet.stake > 0 and 0 < bet.price_before < 1 and bet.side in ("YES", "NO")
        ):
            yield f"{name}: its market, side, stake or price is impossible"
            continue
        reserves = amm.Reserves.at(bet.price_before, market.liquidity)
        yield from _compare(
            f"{name} shares", amm.shares_for(reserves, bet.side, bet.stake), bet.shares
        )
        after = amm.after_buying(reserves, bet.side, bet.stake).price
        yield from _compare(f"{name} price_after", after, bet.price_after, 1e-9)
        if not market.mirrored:
            before = last_price.get(bet.market, bet.price_before)
            yield from _compare(f"{name} price_before", before, bet.price_before, 1e-8)
            last_price[bet.market] = bet.price_after
        holding, sign = books.holdings[bet.strategy, bet.market], 1 if bet.side == "YES" else -1
        pairs = min(bet.shares, max(0.0, -sign * holding.shares))
        yield from _compare(f"{name} redeemed", pairs, bet.redeemed)
        holding.shares += sign * bet.shares
        holding.staked += bet.stake - pairs
        holding.paid = holding.paid + bet.stake - pairs if holding.shares else 0.0
    for name, price in last_price.items():
        yield from _compare(f"market {name} price", price, books.markets[name].price, 1e-8)


def _positions(session: Session, books: _Books) -> Iterator[str]:
    stored = {(row.strategy, row.market): row for row in _rows(session, Position)}
    for strategy, market in sorted({*stored, *books.holdings}):
        name, row = f"position of {strategy} in {market}", stored.get((strategy, market))
        if row is None or market not in books.markets:
            yield f"{name}: it or its market is missing"
            continue
        holding = books.holdings[strategy, market]
        yield from _compare(f"{name}, shares", holding.shares, row.shares)
        yield from _compare(f"{name}, mana paid in", holding.paid, row.paid)
        if row.settled != (books.markets[market].status == "paid"):
            yield f"{name}: settled is {row.settled}, but the market's status says otherwise"


def _payouts(books: _Books) -> Iterator[str]:
    for (strategy, name), holding in books.holdings.items():
        owed, market = 0.0, books.markets.get(name)
        if market and market.status == "paid":
            value = yes_value(market.outcome, market.resolution_probability)
            owed = holding.staked if value is None else holding_value(holding.shares, value)
        yield from _compare(f"payout to {strategy} in {name}", owed, holding.paid_out)


def _balances(session: Session, books: _Books) -> Iterator[str]:
    gained: dict[str, float] = defaultdict(float)
    house: dict[str, float] = defaultdict(float)
    for (strategy, market), holding in books.holdings.items():
        gained[strategy] += holding.paid_out - holding.staked
        house[market] -= holding.paid_out - holding.staked
    strategies = list(_rows(session, Strategy))
    for row in strategies:
        yield from _compare(f"cash of {row.id}", row.starting_cash + gained[row.id], row.cash)
    for name, market in books.markets.items():
        yield from _compare(f"the house's cash in {name}", house[name], market.house)
    held = fsum(row.cash for row in strategies) + fsum(m.house for m in books.markets.values())
    yield from _compare("mana in all", fsum(row.starting_cash for row in strategies), held, 1e-4)


def _outcomes(session: Session, books: _Books) -> Iterator[str]:
    last = {row.market: row for row in _rows(session, Resolution)}
    for name, market in books.markets.items():
        step, expected = last.get(name), None
        if step and step.kind != "reopened":
            expected = (step.kind, step.outcome, step.probability, step.manual, step.known_at)
        found = (
            market.status,
            market.outcome,
            market.resolution_probability,
            market.manual,
            market.decided_at,
        )
        unresolved = market.outcome is None and market.status in ("open", "closed")
        if expected != (None if unresolved else found):
            yield f"market {name}: expected {expected} from its resolutions, found {found}"


def _provenance(session: Session) -> Iterator[str]:
    """Checks that each bet follows from a forecast, and each model's forecast from a call."""
    staked = select(col(Bet.wakeup), col(Bet.market), func.sum(Bet.stake).label("stake"))
    bets = staked.group_by(col(Bet.wakeup), col(Bet.market)).subquery()
    same = (bets.c.wakeup == Forecast.wakeup) & (bets.c.market == Forecast.market)
    filled = func.coalesce(bets.c.stake, 0.0)
    query = select(col(Forecast.id), col(Forecast.stake), filled).outerjoin(bets, same)
    for row in session.execute(query.where(func.abs(filled - Forecast.stake) > TOLERANCE)):
        yield from _compare(f"stakes behind forecast {row[0]}", row[1], row[2])
    behind = select(col(Forecast.id)).where(
        col(Forecast.wakeup) == Bet.wakeup,
        col(Forecast.market) == Bet.market,
        col(Forecast.strategy) == Bet.strategy,
        col(Forecast.model_id).is_not_distinct_from(Bet.model_id),
    )
    for bet in session.scalars(select(col(Bet.id)).where(~behind.exists())):
        yield f"bet {bet}: no forecast of its strategy and model stands behind it"
    call = select(col(Call.id)).where(
        col(Call.wakeup) == Wakeup.id,
        col(Call.model_id) == Wakeup.model_id,
        col(Call.status).in_(("ok", "hold")),
    )
    answered = col(Wakeup.status).in_(("forecast", "hold")), col(Wakeup.model_id).is_not(None)
    for wakeup in session.scalars(select(col(Wakeup.id)).where(*answered, ~call.exists())):
        yield f"wakeup {wakeup}: no answered call of its model stands behind it"


def _spend(session: Session) -> Iterator[str]:
    expected: dict[object, float] = defaultdict(float)
    for day, usd in ((col(Call.day), Call.charged_usd), (col(Reservation.day), Reservation.usd)):
        query = select(day, func.sum(usd)).where(day.is_not(None)).group_by(day)
        for when, total in session.execute(query):
            expected[when] += total
    totals = {row.day: row.usd for row in _rows(session, DailySpend) if row.scope == "all"}
    for when in sorted({*expected, *totals}, key=str):
        yield from _compare(f"dollars charged on {when}", expected[when], totals.get(when, 0.0))


def _corrections(session: Session) -> Iterator[str]:
    """Checks that each call whose cost was corrected shows the cost of its latest correction.

    The ledger's chain of hashes cannot check this, because it covers only the cost that the call
    was first given.
    """
    newest = select(func.max(CostCorrection.id)).group_by(col(CostCorrection.call_id))
    bill = col(Call.cost_usd), col(Call.cost_source), col(Call.charged_usd)
    query = select(CostCorrection, *bill).join(Call, col(Call.id) == CostCorrection.call_id)
    for row, *found in session.execute(query.where(col(CostCorrection.id).in_(newest))):
        if found != (expected := [row.cost_usd, row.cost_source, row.cost_usd]):
            yield f"calls row {row.call_id} was altered: expected cost {expected}, found {found}"
