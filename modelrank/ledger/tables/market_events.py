"""Markets that are the legs of one question, and the answers to such questions as wholes."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial
from modelrank.ledger.tables.seal import sealed


class MarketEvent(SQLModel, table=True):
    """An event as its source last described it. The arena's events are another thing."""

    __tablename__ = "market_events"

    id: str = Field(primary_key=True)  # the group of its markets
    form: str  # choice or ladder
    title: str = prose()
    exhaustive: bool = False
    dated: bool = False
    # False while it has a single leg, or legs that do not bear its form out: it is a plain group.
    stands: bool = False


class MarketLeg(SQLModel, table=True):
    __tablename__ = "market_legs"

    market: str = Field(primary_key=True, foreign_key="markets.id")
    event: str = Field(foreign_key="market_events.id", index=True)
    label: str = prose()
    threshold: float | None = None
    direction: str | None = None
    rank: float = 0.0


@sealed
class EventAnswer(SQLModel, table=True):
    """It holds the legs as they were asked, so it keeps its meaning when the event changes.

    An answer that was both traded and on a panel has a row for each.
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
    # Raw and coherent. None for a leg that was passed over, as all are in a hold.
    probabilities: list[float | None] = document(list)
    # The largest change to a leg that it took to make them coherent. None with no probability.
    moved: float | None = None
