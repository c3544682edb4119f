"""Scores the consensus against the market's price, over the whole ledger."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from sqlmodel import Session, col, func, or_, select

from modelrank.display.formats import count, fine_skill, give_or_take, score
from modelrank.leaderboard.fetching import FetchedColumn, Numbering, fetch, time_column
from modelrank.leaderboard.views import load_views
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO
from modelrank.ledger.own_orders import first_order_time
from modelrank.ledger.tables import Market, Resolution
from modelrank.ledger.tables.exchange import COUNTED_GROUP
from modelrank.ledger.tables.exclusions import Exclusion
from modelrank.stats.consensus import MIN_ENTRANTS, consensus
from modelrank.stats.margins import lead, tally
from modelrank.stats.scores import Floats, brier, time_weights

CAUTION = (
    "On real forecasts the consensus beats the average model, and is not shown to beat the market."
)


@dataclass(frozen=True)
class ConsensusRecord:
    """How well the consensus has forecast the markets that are now decided.

    `skill` is the price's Brier score less the consensus's. `better` is "consensus" or "price" only
    where the difference is clear. `entrant_brier` is the mean of the entrants' own scores.
    """

    markets: int = 0
    groups: int = 0
    brier: float | None = None
    market_brier: float | None = None
    entrant_brier: float | None = None
    skill: float | None = None
    margin: float | None = None
    better: str | None = None

    def in_words(self) -> str:
        if not self.markets:
            return "No market that had a consensus has closed and been decided yet."
        verdict = {
            "consensus": "The consensus is clearly better than the price",
            "price": "The price is clearly better than the consensus",
            None: "That could be chance",
        }[self.better]
        return (
            f"On {count(self.markets, 'decided market')} here, the consensus has a Brier score of "
            f"{score(self.brier)}, the price {score(self.market_brier)} and the average entrant "
            f"{score(self.entrant_brier)}; lower is better. Its skill against the price is "
            f"{fine_skill(self.skill)} {give_or_take(self.margin, fine_skill)}. {verdict}."
        )


def record_of(session: Session, now: datetime, min_groups: int) -> ConsensusRecord:
    """Scores every consensus that a decided market had before its outcome.

    Each market has a weight of 1, shared among its consensuses by how long each stood.
    """
    columns = {
        "id": FetchedColumn(Market.id, object),
        "group": FetchedColumn(COUNTED_GROUP, object, Numbering().__getitem__),
        "yes": FetchedColumn(col(Market.outcome) == "YES", float),
        "decided_at": time_column(session, Market.decided_at),
        # After an order of our own, the price no longer measures skill.
        "unmoved_until": time_column(
            session, func.coalesce(first_order_time(Market.id), Market.decided_at)
        ),
    }
    markets = fetch(session, columns, *_counts(now))
    views = load_views(session, markets["id"].tolist(), *_counts(now))
    in_time = views.time < markets["decided_at"][views.market]
    unmoved = views.time <= markets["unmoved_until"][views.market]
    views = views.where(in_time & unmoved & (views.entrants >= MIN_ENTRANTS))
    weight = time_weights(views.market, views.time, markets["decided_at"][views.market])
    if not len(weight):
        return ConsensusRecord()
    outcome = markets["yes"][views.market]
    agreed = consensus(views.price, views.median)
    own = brier(agreed, outcome)
    of_price = brier(views.price, outcome)
    found = tally(
        score=weight * (of_price - own),
        size=weight,
        group=markets["group"][views.market],
        market=views.market,
        swing=weight * 2 * (agreed - views.price),
        price=views.price,
    )
    assert found is not None
    over_price = lead(found)

    def mean(scores: Floats) -> float:
        return float(np.average(scores, weights=weight))

    return ConsensusRecord(
        markets=len(np.unique(views.market)),
        groups=found.groups,
        brier=mean(own),
        market_brier=mean(of_price),
        entrant_brier=mean(np.nanmean(brier(views.probability, outcome[:, None]), axis=1)),
        skill=found.value,
        margin=over_price.margin(),
        better={1: "consensus", -1: "price"}.get(over_price.sign(min_groups=min_groups)),
    )


def mark(session: Session, now: datetime) -> list[int | None]:
    """Returns a cheap value that changes when a market or an answer begins or ceases to count."""
    counted = select(func.count()).select_from(Market).where(*_counts(now))
    newest = [select(func.max(Resolution.id)), select(func.max(Exclusion.id))]
    return [session.scalar(query) for query in (counted, *newest)]


def _counts(now: datetime) -> tuple[Any, ...]:
    """Returns the SQL conditions that a market is decided YES or NO and past its close.

    Markets that end early are mostly surprises to YES, so counting them at once would be biased.
    """
    closes = col(Market.closes_at)
    return DECIDED, YES_OR_NO, or_(closes.is_(None), closes <= now)
