"""Turns an entrant's simulated (paper) trades into limit orders on Manifold.

The account aims to hold what the entrant holds on paper, scaled to the account's balance. A *view*
is the calibrated probability behind a trade. An *exit* is an order that reduces a holding.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlmodel import Session, col, func, select

from modelrank.config.clock import midnight
from modelrank.config.venues import ManifoldSettings
from modelrank.ledger.outcomes import status_at
from modelrank.ledger.tables import Bet, Forecast, Market, Model
from modelrank.ledger.tables.venues import Submission
from modelrank.venues import outbox
from modelrank.venues.manifold import ManifoldAccount, ManifoldVenue, milliseconds
from modelrank.venues.outbox import OutboxItem, SendResult

LIFETIME = timedelta(minutes=3)
# A simulated trade older than this is not copied, since the price may have moved on later news.
FRESH = timedelta(minutes=30)
# A trade that was never copied is recorded as missed, unless it is older than this.
REMEMBERED = timedelta(days=7)
LEAST_MANA = 1.0
BALANCE = "manifold balance"  # the key in `meta` of the balance as last read


@dataclass(frozen=True)
class _Trade:
    bet: Bet
    forecast: Forecast

    @property
    def shares(self) -> float:
        """Returns the trade's shares, positive for YES and negative for NO."""
        return self.bet.shares if self.bet.side == "YES" else -self.bet.shares


@dataclass(frozen=True)
class _Change:
    """The change that a market's new paper trades call for in the real account.

    `earlier` holds the account's past orders there, and `target` the shares that it should hold.
    """

    market: Market
    trades: Sequence[_Trade]
    earlier: Sequence[OutboxItem]
    target: float

    @property
    def held(self) -> float:
        return sum(map(shares_filled, self.earlier))

    @property
    def side(self) -> str:
        return "YES" if self.target > self.held else "NO"

    @property
    def is_exit(self) -> bool:
        return (self.target - self.held) * self.held < 0


def kind_of(own: ManifoldSettings) -> str:
    """Returns the kind of submission to write: "order", or "dry run" while `submit` is off.

    Each kind has its own holdings and daily cap, so real orders inherit nothing from dry runs.
    """
    return "order" if own.submit else "dry run"


def shares_filled(order: OutboxItem) -> float:
    shares: float = order.reply.get("shares", 0.0)
    return shares if order.submission.body.get("outcome") == "YES" else -shares


def mana_used(session: Session, kind: str, now: datetime) -> float:
    """Returns the mana that today's orders have spent or may still spend.

    An order counts in full until its fill is final, and on each day on which it could fill.
    """
    today = outbox.items(session, Submission.kind == kind, Submission.deadline > midnight(now))
    return sum(
        order.reply.get("mana", 0.0) if order.final else order.submission.body["amount"]
        for order in today
    )


def traded_markets(session: Session, own: ManifoldSettings, now: datetime) -> list[str]:
    """Returns the ids of the markets with a recent paper trade that no order has dealt with yet."""
    mine = Submission.kind == kind_of(own)
    began = session.exec(select(func.min(Submission.time)).where(mine)).one() or now
    since = max(min(began, now - FRESH), now - REMEMBERED)
    query = (
        select(Bet.market, func.max(Bet.id))
        .join(Market, col(Market.id) == Bet.market)
        .where(Market.source == ManifoldVenue.name, col(Market.mirrored), Bet.time >= since)
        .where(col(Bet.model_id).in_(select(Model.id).where(Model.name == own.entrant)))
        .group_by(Bet.market)
    )
    newest = dict(session.exec(query).all())
    for order in outbox.items(session, mine, Submission.time >= since):
        if _last_answered([order]) == newest.get(order.submission.subject):
            del newest[order.submission.subject]
    return sorted(newest)


def plan(session: Session, own: ManifoldSettings, account: ManifoldAccount, now: datetime) -> None:
    """Writes one order, or the reason for none, for each market with new trades."""
    outbox.hold(session)
    found = (_change(session, own, account, x) for x in traded_markets(session, own, now))
    # Orders that reduce a holding come first, so that the daily cap does not block them.
    for change in sorted(filter(None, found), key=lambda change: not change.is_exit):
        room = own.mana_per_day - mana_used(session, kind_of(own), now)
        number = len(change.earlier) + 1
        serial = (session.exec(select(func.max(Submission.id))).one() or 0) + 1
        order = Submission(
            time=now,
            key=f"manifold/{account.id}/{kind_of(own)}/{change.market.id}/{number}",
            venue=ManifoldVenue.name,
            kind=kind_of(own),
            subject=change.market.id,
            title=change.market.question,
            entrant=own.entrant,
            # The added milliseconds tell apart the orders on a market's several answers.
            deadline=now + LIFETIME + timedelta(milliseconds=serial % 1000),
            detail={
                "account": account.id,
                "last_bet": change.trades[-1].bet.id,
                "paper_shares": change.target,
                "paper_price": _yes_price(change.trades),
            },
        )
        terms = _terms(change, room, now)
        if isinstance(terms, SendResult):
            outbox.add(session, order, terms)
            continue
        order.body = terms | {"expiresAt": milliseconds(order.deadline)}
        if not own.submit:
            order.body |= {"dryRun": True}
        outbox.add(session, order)


def _last_answered(orders: Sequence[OutboxItem]) -> int:
    """Returns the id of the last simulated bet that these orders have dealt with, or 0.

    An order that was sent but provably never placed is ignored, so that the next order covers its
    bets.
    """
    stood = (x for x in orders if not (x.status == "missed" and x.tries))
    return max((order.submission.detail["last_bet"] for order in stood), default=0)


def _change(
    session: Session, own: ManifoldSettings, account: ManifoldAccount, market: str
) -> _Change | None:
    """Returns the change that a market's new paper trades call for, or None if there are none.

    It also returns None while an earlier order may still fill, since the holding is unknown.
    """
    orders = outbox.items(session, Submission.subject == market, Submission.kind == kind_of(own))
    earlier = [order for order in orders if order.submission.detail["account"] == account.id]
    if not all(order.final for order in earlier):
        return None
    behind = (col(Forecast.wakeup) == Bet.wakeup) & (col(Forecast.market) == Bet.market)
    query = select(Bet, Forecast).join(Forecast, behind).join(Model, col(Model.id) == Bet.model_id)
    query = query.where(Bet.market == market, Model.name == own.entrant).order_by(col(Bet.id))
    trades = [_Trade(*row) for row in session.exec(query)]
    answered = _last_answered(earlier)
    new = [trade for trade in trades if trade.bet.id > answered]
    if not new:
        return None
    bankroll = sum({trade.bet.strategy: trade.forecast.bankroll for trade in trades}.values())
    scale = max(account.balance, 0.0) / bankroll if bankroll > 0 else 0.0
    target = sum(trade.shares for trade in trades) * scale
    recent = [trade for trade in new if new[-1].bet.time - trade.bet.time <= FRESH]
    return _Change(session.get_one(Market, market), recent, earlier, target)


def _terms(change: _Change, room: float, now: datetime) -> dict[str, object] | SendResult:
    """Returns the body of the order for a change, or a `SendResult` that says why there is none.

    A holding is reduced by buying the other side, because a sale cannot have a limit price.
    """
    market = change.market
    side = change.side
    latest = {trade.bet.strategy: trade for trade in change.trades}.values()
    fresh = [trade for trade in latest if now - trade.bet.time <= FRESH]
    if not fresh:
        return SendResult("missed", "the trade was too old by the time that it could be sent")
    if status_at(market, now) != "open":
        return SendResult("missed", "the market has closed")
    price = market.price if side == "YES" else 1 - market.price
    mana = abs(change.target - change.held) * price
    views = [trade.forecast.calibrated for trade in fresh if trade.bet.side == side]
    if mana < LEAST_MANA:
        return SendResult("skipped", "netted and scaled to the balance, it is under 1 mana")
    if not views:
        return SendResult("skipped", f"the account is short of {side}, which no new trade buys")
    limit = _limit_percent(side, views) / 100
    gain = limit - market.price if side == "YES" else market.price - limit
    if gain <= 0 or not 0 < limit < 1:
        return SendResult("skipped", "no whole percent lies between the price and the probability")
    if room < LEAST_MANA:
        return SendResult("missed", "the day's mana_per_day is used up")
    contract, _, answer = market.id.removeprefix(f"{ManifoldVenue.name}:").partition(":")
    return {
        "contractId": contract,
        **({"answerId": answer} if answer else {}),
        "outcome": side,
        "amount": math.floor(round(min(mana, room) * 100, 6)) / 100,
        "limitProb": limit,
    }


def _limit_percent(side: str, views: Sequence[float]) -> int:
    """Returns an order's limit as a whole percent chance of YES, whichever side it buys.

    `views` are the forecast probabilities behind the order. The limit is rounded so that the order
    never pays more for a share than any of them says it is worth.
    """
    if side == "YES":
        return min(math.floor(round(min(views) * 100, 9)), 99)
    return max(math.ceil(round(max(views) * 100, 9)), 1)


def _yes_price(trades: Sequence[_Trade]) -> float:
    """Returns the trades' mean price in terms of YES. Buying NO at 0.4 counts as YES at 0.6."""
    bets = [trade.bet for trade in trades]
    paid = sum(bet.stake if bet.side == "YES" else bet.shares - bet.stake for bet in bets)
    return paid / sum(bet.shares for bet in bets)
