"""The tables of questions made of several markets, and of the answers to them as wholes."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial
from modelrank.ledger.tables.seal import sealed


class MarketEvent(SQLModel, table=True):
    """A question made of several markets, as its source last described it.

    It has nothing to do with `ArenaEvent`.
    """

    __tablename__ = "market_events"

    id: str = Field(primary_key=True)  # the group of its markets
    form: str  # choice or ladder
    title: str = prose()
    # `exhaustive` means that one of its markets must end YES, and `dated` that the thresholds are
    # dates.
    exhaustive: bool = False
    dated: bool = False
    # False while the event has a single market, or markets that do not fit its `form`. They are
    # then treated as ordinary related markets.
    stands: bool = False


class MarketLeg(SQLModel, table=True):
    """A market's place in a question of several markets: one of its options or thresholds."""

    __tablename__ = "market_legs"

    market: str = Field(primary_key=True, foreign_key="markets.id")
    event: str = Field(foreign_key="market_events.id", index=True)
    label: str = prose()
    threshold: float | None = None
    direction: str | None = None
    rank: float = 0.0


@sealed
class EventAnswer(SQLModel, table=True):
    """An entrant's probabilities for the markets (legs) of one event.

    The row lists the legs as they were asked, so it keeps its meaning when the event changes. An
    answer that was both traded on and used to compare entrants (`on_panel`) has a row for each use.
    """

    __tablename__ = "event_answers"

    id: int = serial()
    time: datetime
    event: str = Field(foreign_key="market_events.id", index=True)
    form: str
    wakeup: str = Field(foreign_key="wakeups.id")
    model_id: int | None = Field(foreign_key="models.id")
    on_panel: bool
    markets: list[str] = document(list)
    prices: list[float] = document(list)
    # These are made consistent with each other, but not calibrated. A leg that the entrant skipped
    # has None, and so has every leg if the entrant declined to forecast.
    probabilities: list[float | None] = document(list)
    # The largest change to any probability that was needed to make them consistent. It is None if
    # the entrant gave no probability.
    moved: float | None = None
