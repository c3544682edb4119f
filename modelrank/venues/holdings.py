"""Compares the real Manifold account with the simulated (paper) trades that it copies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Session

from modelrank.ledger.outcomes import yes_value
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.venues import Submission
from modelrank.venues import outbox
from modelrank.venues.orders import shares_filled
from modelrank.venues.outbox import OutboxItem

Fill = tuple[float, float]
"""One trade: its shares, negative for NO, and the price of YES at which it was filled."""


@dataclass(frozen=True)
class NetPosition:
    """The net shares, mean price of YES and profit of a set of trades in one market.

    Profit is valued at the market's outcome, or at today's price while it has none.
    """

    shares: float
    price: float | None
    profit: float


@dataclass(frozen=True)
class Holding:
    """One market's simulated (`paper`) trades, and the real ones that copy them on Manifold.

    `paper` is scaled to the real account's balance, so that the two can be compared.
    """

    market: Market
    paper: NetPosition
    real: NetPosition

    @property
    def cost(self) -> float:
        """Returns how much less the real trades earned, through worse prices or unfilled orders."""
        return self.paper.profit - self.real.profit


def holdings(session: Session, kind: str) -> list[Holding]:
    """Returns each market's holding in the account that ordered last, the latest traded first.

    `kind` is "order" or "dry run".
    """
    found = outbox.items(session, Submission.kind == kind)
    by_market = defaultdict(list)
    for order in reversed(found):
        if order.submission.detail["account"] == found[-1].submission.detail["account"]:
            by_market[order.submission.subject].append(order)
    return [_holding(session.get_one(Market, x), each[::-1]) for x, each in by_market.items()]


def _holding(market: Market, orders: Sequence[OutboxItem]) -> Holding:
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


def _book(fills: Sequence[Fill], market: Market) -> NetPosition:
    pays = yes_value(market.outcome, market.resolution_probability)
    value = pays if market.outcome else market.price
    traded = sum(abs(shares) for shares, _ in fills)
    return NetPosition(
        shares=sum(shares for shares, _ in fills),
        price=sum(abs(shares) * price for shares, price in fills) / traded if traded else None,
        # A cancelled market returns every stake.
        profit=0.0 if value is None else sum(shares * (value - price) for shares, price in fills),
    )
