"""Fills a strategy's orders against a market's pool, within the caller's transaction.

A position is *flat* when it has no shares. There is no separate sale: a strategy buys the other
side, and each pair of YES and NO shares is *redeemed* for 1 mana at once.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from sqlalchemy import bindparam
from sqlmodel import Session, col, func, not_, select

from modelrank.config.errors import ModelRankError
from modelrank.config.trading import Exchange
from modelrank.ledger.database import append
from modelrank.ledger.outcomes import status_at
from modelrank.ledger.tables import Bet, Market, Position, Strategy
from modelrank.ledger.tables.exchange import COUNTED_GROUP
from modelrank.market import amm
from modelrank.market.amm import Reserves, Side
from modelrank.market.listings import lock_markets

# An amount this small counts as zero. Rounding in the pool's square roots stays far below it.
DUST = 1e-9
# Every wakeup runs these statements, and building one costs more than running it.
_LOCK_STRATEGY = (
    select(Strategy)
    .where(Strategy.id == bindparam("strategy"))
    .with_for_update(key_share=True)
    .execution_options(populate_existing=True)
)
_OF_STRATEGY = Position.strategy == bindparam("strategy")
_POSITIONS = select(Position).where(_OF_STRATEGY, col(Position.market).in_(bindparam("markets")))
_PAID_BY_GROUP = (
    select(COUNTED_GROUP, func.sum(Position.paid))
    .join(Position, col(Position.market) == Market.id)
    .where(_OF_STRATEGY, not_(col(Position.settled)))
    .group_by(COUNTED_GROUP)
    .order_by(COUNTED_GROUP)
)


class Refused(ModelRankError):
    """An order that breaks a rule of the exchange. Nothing was changed."""


@dataclass(frozen=True)
class Order:
    """A request to bet `stake` play money on one side of a market, for a forecast `probability`."""

    market: str
    side: Side
    stake: float
    probability: float
    wakeup: str
    model_id: int | None


@dataclass(frozen=True)
class OrderLeg:
    stake: float
    shares: float
    redeemed: float
    price_before: float
    price_after: float


def halt_reason(
    market: Market, now: datetime, rules: Exchange
) -> Literal["closed", "stale"] | None:
    """Returns why nobody may trade this market now, or None if it can be traded.

    "stale" means that the market follows another exchange, and its last price is too old.
    """
    if status_at(market, now) != "open":
        return "closed"
    too_old = now - market.quoted_at > timedelta(minutes=rules.max_price_age_minutes)
    return "stale" if market.mirrored and too_old else None


def split_at_flat(reserves: Reserves, side: Side, stake: float, held: float) -> list[OrderLeg]:
    """Returns the bets that make up a trade. `held` is the shares held, and is negative for NO.

    A trade that closes the position and goes on to open the opposite one is split into two bets, at
    the point where no shares are held. Any other trade is one bet.
    """
    against = max(0.0, -held if side == "YES" else held)
    closing = amm.stake_to_close(reserves, amm.opposite(side), against) if against else 0.0
    if against and stake >= closing - DUST:
        flat = amm.after_buying(reserves, side, closing)
        rest = split_at_flat(flat, side, stake - closing, 0.0) if stake - closing > DUST else []
        return [OrderLeg(closing, against, against, reserves.price, flat.price), *rest]
    shares, after = amm.shares_for(reserves, side, stake), amm.after_buying(reserves, side, stake)
    return [OrderLeg(stake, shares, shares if against else 0.0, reserves.price, after.price)]


class Account:
    """A strategy's cash and positions, with the markets it is about to trade locked.

    Fill orders in a `with` block: the bets are written together when that ends.
    """

    def __init__(self, session: Session, strategy: str, markets: Collection[str]) -> None:
        self.session = session
        self.markets = lock_markets(session, markets)
        self.strategy = lock_strategy(session, strategy)
        mine = {"strategy": strategy, "markets": list(markets)}
        self.positions = {p.market: p for p in session.exec(_POSITIONS, params=mine)}
        self.paid_by_group: dict[str, float] = dict(session.exec(_PAID_BY_GROUP, params=mine).all())

    def __enter__(self) -> Self:
        # The list is created only here, so that a fill outside a `with` block fails.
        self._bets: list[dict[str, object]] = []
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            append(self.session, Bet, self._bets)

    @property
    def bankroll(self) -> float:
        """Returns the strategy's cash plus what it has paid for its unsettled positions."""
        return self.strategy.cash + sum(self.paid_by_group.values())

    def fill(self, order: Order, now: datetime, rules: Exchange) -> list[OrderLeg]:
        """Fills the order, updating cash and position, and returns its bets. Raises Refused."""
        market = self.markets[order.market]
        position = self.positions.get(market.id)
        legs = self._checked_legs(order, position.shares if position else 0.0, now, rules)
        price_met = market.price
        if not market.mirrored:
            market.price = amm.clamp_price(legs[-1].price_after)
        view: dict[str, Any] = {
            "last_probability": order.probability,
            "last_price": price_met,
            "last_price_left": market.price,
        }
        if position is None:
            position = Position(strategy=self.strategy.id, market=market.id, opened_at=now, **view)
            self.positions[market.id] = position
            self.session.add(position)
        else:
            position.sqlmodel_update(view)
        for number, leg in enumerate(legs):
            self._book(order, position, number, leg, now)
        return legs

    def _checked_legs(
        self, order: Order, held: float, now: datetime, rules: Exchange
    ) -> list[OrderLeg]:
        market = self.markets[order.market]
        if reason := halt_reason(market, now, rules):
            raise Refused(f"{market.id} is {reason}.")
        if not order.stake > 0:
            raise Refused("A stake must be above zero.")
        reserves = Reserves.at(market.price, market.liquidity)
        legs = split_at_flat(reserves, order.side, order.stake, held)
        if not amm.MIN_PRICE - DUST <= legs[-1].price_after <= amm.MAX_PRICE + DUST:
            raise Refused(f"The price would leave {amm.MIN_PRICE}–{amm.MAX_PRICE}.")
        cash_after = self.strategy.cash + sum(leg.redeemed - leg.stake for leg in legs)
        if cash_after < -DUST and not legs[-1].redeemed:
            raise Refused(f"{self.strategy.id} is {-cash_after:.2f} mana short.")
        return legs

    def _book(
        self, order: Order, position: Position, number: int, leg: OrderLeg, now: datetime
    ) -> None:
        market = self.markets[order.market]
        cost = leg.stake - leg.redeemed
        paid_before = position.paid
        if position.shares == 0:
            position.opened_at = now
        position.shares += leg.shares if order.side == "YES" else -leg.shares
        position.paid = paid_before + cost if position.shares else 0.0
        in_group = self.paid_by_group.get(market.counted_group, 0.0)
        self.paid_by_group[market.counted_group] = in_group + position.paid - paid_before
        cash = self.strategy.cash - cost
        self.strategy.cash = 0.0 if -DUST <= cash < 0 else cash
        market.house += cost
        bet = {
            "time": now,
            "wakeup": order.wakeup,
            "strategy": self.strategy.id,
            "model_id": order.model_id,
            "market": market.id,
            "leg": number,
            "side": order.side,
            "position_opened_at": position.opened_at,
        }
        self._bets.append(bet | vars(leg))


def lock_strategy(session: Session, strategy: str) -> Strategy:
    return session.exec(_LOCK_STRATEGY, params={"strategy": strategy}).one()
