"""Markets that are the legs of one question, and the answers to such questions as wholes."""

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
    # `exhaustive` means that one leg must end YES, and `dated` that the thresholds are dates.
    exhaustive: bool = False
    dated: bool = False
    # False while the event has a single leg, or legs that do not fit its form. Its markets are then
    # treated as an ordinary group.
    stands: bool = False


class MarketLeg(SQLModel, table=True):
    """A market's place in an event: one outcome of a choice, or one threshold of a ladder."""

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
    answer that was both traded and given on a panel has a row for each use.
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
