"""The tables of markets, and of the mana (play money) that moves through them.

Bets, resolutions and payouts are facts that are only ever added. Markets and positions hold the
state that follows from them, which `audit` rebuilds and compares.
"""

from datetime import datetime
from typing import Any

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import Field, SQLModel, func

from modelrank.ledger.tables.columns import document, prose, serial


class Market(SQLModel, table=True):
    __tablename__ = "markets"
    __table_args__ = (
        Index("ix_markets_newest", "created_at", "id"),
        Index("ix_markets_status_newest", "status", "created_at", "id"),
    )

    id: str = Field(primary_key=True)
    question: str = prose()
    description: str = prose()
    # Markets about one event share a group; a market on its own uses its id.
    group: str = Field(index=True)
    source: str
    url: str | None = prose(None)
    mirrored: bool
    liquidity: float
    price: float
    quoted_at: datetime
    created_at: datetime
    closes_at: datetime | None = None
    status: str = Field(default="open", index=True)  # open, closed, proposed or paid
    outcome: str | None = None  # YES, NO, MKT or CANCEL
    resolution_probability: float | None = None
    # True if a person entered the outcome.
    manual: bool = False
    decided_at: datetime | None = None
    payable_at: datetime | None = None
    # The exchange's own cash is kept per market, so that trades in different markets share no row.
    house: float = 0.0
    # A digest of the strategies' files and the settings, as they were when this market was last
    # matched to strategies.
    matched_with: str | None = None
    category: str | None = None
    # If groups on other exchanges ask the same question as this market's group, the name that they
    # all share; see `market.twins`.
    joined_group: str | None = None

    @property
    def counted_group(self) -> str:
        """Returns the group of related markets that this one counts in, for statistics and for the
        cap on stakes.
        """
        return self.joined_group or self.group


COUNTED_GROUP = func.coalesce(Market.joined_group, Market.group)
"""The SQL for a market's group of related markets, joined across exchanges where they match."""


class Quote(SQLModel, table=True):
    """A market's opening price, or its price at the outside exchange that it follows. See
    `mirrors.thinning`.
    """

    __tablename__ = "quotes"

    id: int = serial()
    time: datetime
    market: str = Field(foreign_key="markets.id", index=True)
    price: float


class Position(SQLModel, table=True):
    __tablename__ = "positions"
    __table_args__ = (Index("ix_positions_open", "strategy", "settled", "opened_at", "market"),)

    strategy: str = Field(primary_key=True, foreign_key="strategies.id")
    market: str = Field(primary_key=True, foreign_key="markets.id", index=True)
    shares: float = 0.0  # YES above zero, NO below
    paid: float = 0.0  # the net mana spent since the position was last empty
    opened_at: datetime
    # True once paid out. The shares stay on record, so that reversing the payout can restore them.
    settled: bool = False
    # These describe the last trade: the probability behind it, and the prices before and after.
    last_probability: float
    last_price: float
    last_price_left: float


class Bet(SQLModel, table=True):
    __tablename__ = "bets"
    __table_args__ = (
        UniqueConstraint("wakeup", "market", "leg"),
        Index("ix_bets_model", "model_id", "id"),
        Index("ix_bets_strategy", "strategy", "id"),
        Index("ix_bets_pair", "strategy", "model_id", "id"),
    )

    id: int = serial()
    time: datetime
    wakeup: str = Field(foreign_key="wakeups.id")
    strategy: str = Field(foreign_key="strategies.id")
    model_id: int | None = Field(foreign_key="models.id")
    market: str = Field(foreign_key="markets.id", index=True)
    leg: int  # 0, or 1 for the second bet of a trade that sells out and changes sides
    side: str
    stake: float
    shares: float
    redeemed: float  # pairs of a YES and a NO share that this bet cashed in, at 1 each
    price_before: float
    price_after: float
    position_opened_at: datetime


class Resolution(SQLModel, table=True):
    """One step in deciding a market."""

    __tablename__ = "resolutions"

    id: int = serial()
    time: datetime
    market: str = Field(foreign_key="markets.id", index=True)
    kind: str  # proposed, paid or reopened
    outcome: str | None = None
    probability: float | None = None
    manual: bool = False
    known_at: datetime | None = None
    source: str = prose()
    evidence: dict[str, Any] = document(dict)


class Payout(SQLModel, table=True):
    """Mana that the exchange paid to a strategy. A reversal adds the same row, negated."""

    __tablename__ = "payouts"

    id: int = serial()
    time: datetime
    resolution_id: int = Field(foreign_key="resolutions.id")
    market: str = Field(foreign_key="markets.id", index=True)
    strategy: str = Field(foreign_key="strategies.id")
    amount: float
    reversal: bool = False
