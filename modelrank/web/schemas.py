"""Defines the shapes in which the JSON API gives the ledger's records.

Every field must keep working in later releases. Each is therefore listed here by name, so that a
new column in the ledger does not become part of the API by accident.
"""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from modelrank.leaderboard.standings import Standing


class Shape(BaseModel):
    @classmethod
    def of(cls, row: object, **others: Any) -> Self:
        """Builds the shape from the attributes of `row` that match its fields, or from `others`."""
        own = {name: getattr(row, name) for name in cls.model_fields if name not in others}
        return cls(**own, **others)


class ModelRecord(Shape):
    generated_at: datetime
    standing: Standing | None = Field(description="Its row of the board, if it has one.")
    detail: dict[str, Any] | None = Field(description="`curve`, `reliability` and `strategies`.")


class Snapshot(Shape):
    address: str
    time: datetime
    head: str | None = Field(description="The ledger's seal at that time.")
    window: int | None


class Window(Shape):
    number: int
    start: datetime
    end: datetime | None
    reason: str


class Strategy(Shape):
    id: str
    title: str
    algorithmic: bool
    enabled: bool
    paused: bool
    version: str
    starting_cash: float
    cash: float
    wakeups: int


class StrategyRecord(Strategy):
    mandate: str | None
    notes: str


class Market(Shape):
    id: str
    question: str
    group: str
    source: str
    url: str | None
    mirrored: bool
    liquidity: float
    price: float
    created_at: datetime
    closes_at: datetime | None
    status: str
    outcome: str | None
    resolution_probability: float | None
    manual: bool
    decided_at: datetime | None


class Price(Shape):
    time: datetime
    price: float


class Resolution(Shape):
    time: datetime
    kind: str
    outcome: str | None
    probability: float | None
    manual: bool
    source: str
    evidence: Any


class PanelReply(Shape):
    time: datetime = Field(description="When the question was first asked, even for a late answer.")
    wakeup: str
    model: str
    market: str
    status: str = Field(description="ok, hold or invalid.")
    probability: float | None = Field(description="Null unless the status is ok.")
    price: float
    reason: str
    caught_up: bool


class MarketRecord(Market):
    description: str
    quotes: list[Price] = Field(description="The opening price, and the latest outside ones.")
    resolutions: list[Resolution]
    panel: list[PanelReply] = Field(description="Every entrant's answers, newest first.")


class Act(Shape):
    id: int
    time: datetime
    wakeup: str
    strategy: str
    model: str | None = Field(description="Null for an algorithmic strategy.")
    market: str
    excluded: str | None = Field(description="Why no board counts it, or null if it counts.")


class Forecast(Act):
    raw: float
    calibrated: float
    price: float
    reason: str
    stake: float
    rule: str
    weight: float | None = Field(description="In the board's means. Null unless it is scored.")
    brier: float | None
    skill: float | None


class Bet(Act):
    side: str
    stake: float
    shares: float
    price_before: float
    price_after: float
    position_opened_at: datetime
    resolved: float | None = Field(description="Its profit. Null until its market is decided.")
    total: float | None = Field(
        description="Its profit, at today's price until its market is decided. Null if excluded."
    )


class CallCost(Shape):
    time: datetime
    purpose: str
    status: str
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    cost_source: str | None


class Charge(CallCost):
    id: int
    wakeup: str | None
    strategy: str | None
    model: str | None
    billed: bool
    spend_usd: float | None = Field(description="What it adds to its model's spend.")


class Call(CallCost):
    prompt: Any
    reply: str | None


class Wakeup(Shape):
    id: str
    time: datetime
    strategy: str
    model: str | None
    status: str
    markets: list[str]


class WakeupRecord(Wakeup):
    roll: float | None
    weights: dict[str, float]
    evidence: Any
    notes: str
    error: str | None = Field(description="On a public site, a notice in its place.")
    calls: list[Call]
    forecasts: list[Forecast]
    bets: list[Bet]
    panel: list[PanelReply] = Field(description="Every entrant's answers, if a panel sat.")
