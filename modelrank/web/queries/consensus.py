"""Reads the consensus, which is the entrants' combined forecast of each open market."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Depends, Query
from pydantic import BeforeValidator, Field
from sqlmodel import col, select

from modelrank.leaderboard import consensus
from modelrank.leaderboard.consensus import ConsensusRecord, MarketConsensus
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.market_events import MarketEvent, MarketLeg
from modelrank.web.context import Context

# A form sends an empty value for "any time".
Days = Annotated[Annotated[float, Field(ge=0)] | None, BeforeValidator(lambda x: x or None)]


@dataclass(frozen=True)
class Choice:
    """The filter and the order that a request asks for in the list of open markets."""

    subject: Annotated[str | None, Query(max_length=200)] = None
    closes_within: Annotated[Days, Query(description="In days.")] = None
    sort: Literal["disagreement", "spread", "close", "age"] = "disagreement"

    def of(self, now: datetime, rows: list[MarketConsensus]) -> list[MarketConsensus]:
        return consensus.chosen(rows, now, **vars(self))

    @property
    def query(self) -> dict[str, object]:
        sort = None if self.sort == "disagreement" else self.sort
        return {"subject": self.subject or None, "closes_within": self.closes_within, "sort": sort}


Chosen = Annotated[Choice, Depends()]


def outlooks_of(context: Context) -> tuple[datetime, list[MarketConsensus]]:
    """Returns the time of reading, and the combined forecast of each open market as of then.

    The result is cached until the ledger changes or the next minute begins.
    """
    now = context.ledger_time
    mark = context.mark, now.replace(second=0, microsecond=0)
    return context.cached("outlooks", mark, lambda: (now, consensus.outlooks(context.session, now)))


def one_per_event(context: Context, rows: list[MarketConsensus]) -> list[MarketConsensus]:
    """Returns the rows in their order, with only the first market of each multi-market question."""
    legs = select(MarketLeg.market, MarketLeg.event).join(MarketEvent).join(Market)
    open_legs = legs.where(col(MarketEvent.stands), Market.status == "open")
    event_of = dict(context.session.exec(open_legs).all())
    first = {event_of.get(row.market): row.market for row in reversed(rows)}
    return [x for x in rows if x.market not in event_of or first[event_of[x.market]] == x.market]


def record_of(context: Context) -> ConsensusRecord:
    """Returns how well the entrants' combined forecast did on the markets that are now decided.

    This reads every forecast of those markets, so it is cached until the markets to score, their
    outcomes or the excluded answers change.
    """
    session, now = context.session, context.ledger_time
    min_groups = context.settings.leaderboard.min_groups
    mark = consensus.mark(session, now), min_groups
    return context.cached("consensus", mark, lambda: consensus.record_of(session, now, min_groups))
