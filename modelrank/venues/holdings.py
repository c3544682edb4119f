"""The Manifold account beside the paper trades that it follows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Session

from modelrank.ledger.outcomes import yes_value
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.venues import Submission
from modelrank.venues import outbox
from modelrank.venues.orders import shares_filled
from modelrank.venues.outbox import Item

Fill = tuple[float, float]
"""Shares, below zero for NO, and the price of YES at which they were filled."""


@dataclass(frozen=True)
class Book:
    """Profit is at the outcome, or at today's price until there is one."""

    shares: float
    price: float | None
    profit: float


@dataclass(frozen=True)
class Holding:
    """`paper` is scaled to the account, as the orders were."""

    market: Market
    paper: Book
    real: Book

    @property
    def cost(self) -> float:
        """What worse prices and unfilled orders cost. Below zero, they were a gain."""
        return self.paper.profit - self.real.profit


def holdings(session: Session, kind: str) -> list[Holding]:
    """Of the account that was last used, the latest market first."""
    found = outbox.items(session, Submission.kind == kind)
    by_market = defaultdict(list)
    for order in reversed(found):
        if order.submission.detail["account"] == found[-1].submission.detail["account"]:
            by_market[order.submission.subject].append(order)
    return [_holding(session.get_one(Market, x), each[::-1]) for x, each in by_market.items()]


def _holding(market: Market, orders: Sequence[Item]) -> Holding:
    paper: list[Fill] = []
    real: list[Fill] = []
    before = 0.0
    for order in orders:
        detail = order.submission.detail
        paper.append((detail["paper_shares"] - before, detail["paper_price"]))
        before = detail["paper_shares"]
        if shares := shares_filled(order):
            price = order.reply["mana"] / abs(shares)
            real.append((shares, price if shares > 0 else 1 - price))
    return Holding(market, _book(paper, market), _book(real, market))


def _book(fills: Sequence[Fill], market: Market) -> Book:
    pays = yes_value(market.outcome, market.resolution_probability)
    value = pays if market.outcome else market.price
    traded = sum(abs(shares) for shares, _ in fills)
    return Book(
        shares=sum(shares for shares, _ in fills),
        price=sum(abs(shares) * price for shares, price in fills) / traded if traded else None,
        # A cancelled market returns every stake.
        profit=0.0 if value is None else sum(shares * (value - price) for shares, price in fills),
    )
