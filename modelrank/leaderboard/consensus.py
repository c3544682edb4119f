"""Works out the consensus on each open market, and scores it on the markets that are decided.

The *consensus* is the market's price, moved part of the way towards the median of the entrants'
latest forecasts. It has no row on a board. A *view* of a market holds every entrant's latest raw
forecast, as it stood after one new forecast.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from math import inf
from typing import Any

import numpy as np
from sqlmodel import Session, col, func, or_, select

from modelrank.config.errors import NotFound
from modelrank.display.formats import count, fine_skill, give_or_take, score
from modelrank.leaderboard.facts import micros
from modelrank.leaderboard.fetching import (
    Arrays,
    FetchedColumn,
    Numbering,
    fetch,
    indexes,
    time_column,
)
from modelrank.ledger.exclusions import Exclusions, counts
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO
from modelrank.ledger.own_orders import first_order_time
from modelrank.ledger.tables import Forecast, Market, Resolution, Strategy
from modelrank.ledger.tables.exchange import COUNTED_GROUP
from modelrank.ledger.tables.exclusions import Exclusion
from modelrank.ledger.tables.market_events import EventAnswer, MarketLeg
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.stats.consensus import MIN_ENTRANTS, consensus
from modelrank.stats.margins import lead, tally
from modelrank.stats.scores import Floats, Ints, brier, time_weights

HOUR = 3_600_000_000  # in microseconds
CAUTION = (
    "On real forecasts the consensus beats the average model, and is not shown to beat the market."
)


@dataclass(frozen=True)
class MarketConsensus:
    """What the entrants think of one open market.

    `consensus` is the price moved towards their median, and `disagreement` is the consensus less
    the price. Both are None until three entrants have answered. The two ages are those of the
    newest and the oldest forecast used.
    """

    market: str
    question: str
    subject: str
    closes_at: datetime | None
    price: float
    consensus: float | None
    disagreement: float | None
    median: float
    lowest: float
    highest: float
    spread: float
    entrants: int
    age_hours: float
    oldest_hours: float


COLUMNS = [field.name for field in fields(MarketConsensus)]
_ORDERS: dict[str, Callable[[MarketConsensus], Any]] = {
    "disagreement": lambda x: (-abs(x.disagreement or 0), -abs(x.median - x.price)),
    "spread": lambda x: -x.spread,
    "close": lambda x: x.closes_at.timestamp() if x.closes_at else inf,
    "age": lambda x: x.age_hours,
}


def outlooks(session: Session, now: datetime) -> list[MarketConsensus]:
    """Returns the entrants' combined forecast of each open market that any of them has forecast.

    The markets where it is furthest from the price come first.
    """
    closes = col(Market.closes_at)
    is_open = col(Market.status) == "open", or_(closes.is_(None), closes > now)
    shown: Any = Market.id, Market.question, _subject(), Market.closes_at, Market.price
    markets = session.execute(select(*shown).where(*is_open)).all()
    views = load_views(session, [market.id for market in markets], *is_open).latest()
    if not len(views.market):
        return []
    price = np.array([market.price for market in markets])[views.market]
    lowest = np.nanmin(views.probability, axis=1)
    highest = np.nanmax(views.probability, axis=1)
    agreed = consensus(price, views.median)
    has_enough = views.entrants >= MIN_ENTRANTS
    figures: Any = (
        np.where(has_enough, agreed, None),  # type: ignore[call-overload]
        np.where(has_enough, agreed - price, None),
        *(views.median, lowest, highest, highest - lowest, views.entrants),
        (micros(now) - views.time) / HOUR,
        (micros(now) - np.nanmin(views.said_at, axis=1)) / HOUR,
    )
    rows = zip(views.market.tolist(), *(column.tolist() for column in figures), strict=True)
    found = [MarketConsensus(*markets[index], *rest) for index, *rest in rows]
    return _ordered(found, "disagreement")


def _ordered(rows: Iterable[MarketConsensus], sort: str) -> list[MarketConsensus]:
    """Sorts the markets by the named order, with those that have no consensus yet at the end."""
    key = _ORDERS[sort]
    return sorted(rows, key=lambda row: (row.consensus is None, key(row), row.market))


def chosen(
    rows: list[MarketConsensus],
    now: datetime,
    *,
    subject: str | None = None,
    closes_within: float | None = None,
    sort: str = "disagreement",
) -> list[MarketConsensus]:
    """Filters and sorts the markets as a reader asked. `closes_within` is a number of days."""
    if subject:
        known = ", ".join(subjects_of(rows)) or "none"
        rows = [row for row in rows if row.subject.casefold() == subject.strip().casefold()]
        if not rows:
            raise NotFound(f'No open forecast has the subject "{subject}". There are: {known}.')
    if closes_within is not None:
        days = timedelta(days=1)
        rows = [r for r in rows if r.closes_at and (r.closes_at - now) / days <= closes_within]
    return _ordered(rows, sort)


def subjects_of(rows: Iterable[MarketConsensus]) -> list[str]:
    return sorted({row.subject for row in rows})


def _subject() -> Any:
    """Returns SQL for a market's category, or else that of the first strategy to review it."""
    first = (
        select(col(Strategy.category))
        .join(Forecast, col(Forecast.strategy) == Strategy.id)
        .where(col(Forecast.market) == Market.id, col(Forecast.model_id).is_not(None))
        .order_by(col(Forecast.id))
        .limit(1)
    )
    return func.coalesce(Market.category, first.scalar_subquery(), "other")


@dataclass(frozen=True)
class ConsensusRecord:
    """How well the entrants' combined forecast (the consensus) did on the markets now decided.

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
    """Scores every combined forecast (consensus) that a decided market had before its outcome.

    Each market has a weight of 1, shared among its consensuses by how long each stood.
    """
    columns = {
        "id": FetchedColumn(Market.id, object),
        "group": FetchedColumn(COUNTED_GROUP, object, Numbering().__getitem__),
        "yes": FetchedColumn(col(Market.outcome) == "YES", float),
        "decided_at": time_column(session, Market.decided_at),
        # Once our own real order has moved a market's price, that price is no fair yardstick, so
        # later forecasts are not scored.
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
    """Returns a cheap cache key for `record_of`, which scores the entrants' combined forecasts.

    It changes when another market can be scored, when an outcome is stored or corrected, and when
    an answer is excluded from the scores.
    """
    counted = select(func.count()).select_from(Market).where(*_counts(now))
    newest = [select(func.max(Resolution.id)), select(func.max(Exclusion.id))]
    return [session.scalar(query) for query in (counted, *newest)]


def _counts(now: datetime) -> tuple[Any, ...]:
    """Returns the SQL conditions that a market is decided YES or NO and past its close.

    Markets that end early are mostly surprises to YES, so counting them at once would be biased.
    """
    closes = col(Market.closes_at)
    return DECIDED, YES_OR_NO, or_(closes.is_(None), closes <= now)


@dataclass(frozen=True)
class Views:
    """A row for each instant at which a market was forecast, by market and then by time.

    `probability` and `said_at` have a column for each entrant, and are NaN until it has answered.
    """

    market: Ints
    time: Ints
    price: Floats
    probability: Floats
    said_at: Floats

    @property
    def entrants(self) -> Ints:
        return np.asarray(np.count_nonzero(~np.isnan(self.probability), axis=1))

    @property
    def median(self) -> Floats:
        # NaN sorts last. This is many times quicker than `nanmedian` on short rows.
        ordered = np.sort(self.probability, axis=1)
        rows = np.arange(len(ordered))
        count = self.entrants
        middle: Floats = (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
        return middle

    def where(self, wanted: Any) -> "Views":
        return Views(**{name: column[wanted] for name, column in vars(self).items()})

    def latest(self) -> "Views":
        return self.where(_is_last(self.market))


def load_views(session: Session, markets: list[str], *chosen: Any) -> Views:
    """Reads the entrants' forecasts of the markets that the conditions in `chosen` select.

    `markets` must list the ids of those markets. A market's number is its place in that list.
    """
    numbers = indexes(markets)

    def read(table: Any, probability: Any) -> Arrays:
        columns = {
            "market": FetchedColumn(table.market, object, numbers.__getitem__),
            "model": FetchedColumn(table.model_id, np.int64),
            "time": time_column(session, table.time),
            "price": FetchedColumn(table.price, float),
            "probability": FetchedColumn(probability, float),
        }
        answered = table.model_id.is_not(None), probability.is_not(None), counts(table)
        of_these = table.market == Market.id, *chosen
        return fetch(session, columns, *answered, *of_these, order=table.id)

    panels = read(PanelAnswer, col(PanelAnswer.probability))
    wakeups = read(Forecast, col(Forecast.raw))
    legs = _panel_legs(session, numbers, chosen)
    said = {name: np.concatenate([legs[name], panels[name], wakeups[name]]) for name in panels}
    order = np.lexsort((said["time"], said["market"]))
    return _carried_forward(**{name: column[order] for name, column in said.items()})


def _panel_legs(session: Session, numbers: Mapping[str, int], chosen: Any) -> Arrays:
    """Returns the answers to multi-market questions that all entrants were asked, a row per market.

    Such a market has no row in `PanelAnswer` if it is priced near 0 or 1, so it is found only here.
    """
    events = select(MarketLeg.event).join(Market).where(*chosen)
    query = select(EventAnswer).where(col(EventAnswer.on_panel), col(EventAnswer.event).in_(events))
    excluded = Exclusions(session)
    rows = [
        (numbers[market], answer.model_id, micros(answer.time), price, chance)
        for answer in session.exec(query.order_by(col(EventAnswer.id)))
        for market, price, chance in zip(
            answer.markets, answer.prices, answer.probabilities, strict=True
        )
        if market in numbers and chance is not None and not excluded.reason(market, answer)
    ]
    whole = [(name, np.int64) for name in ("market", "model", "time")]
    table = np.array(rows, [*whole, ("price", float), ("probability", float)])
    return {name: table[name] for name in table.dtype.names or ()}


def _carried_forward(
    market: Ints, model: Ints, time: Ints, price: Floats, probability: Floats
) -> Views:
    instants = np.flatnonzero(_is_last(market) | _is_last(time))
    entrants = np.unique(model)
    latest = np.full((len(instants), len(entrants)), np.nan)
    said_at = latest.copy()
    for column, entrant in enumerate(entrants):
        own_rows = np.where(model == entrant, np.arange(len(model)), -1)
        last = np.maximum.accumulate(own_rows)[instants]
        has_answered = (last >= 0) & (market[last] == market[instants])
        latest[has_answered, column] = probability[last[has_answered]]
        said_at[has_answered, column] = time[last[has_answered]]
    return Views(market[instants], time[instants], price[instants], latest, said_at)


def _is_last(values: Ints) -> Any:
    """Returns which values are the last in a run of equal values."""
    return np.diff(values, append=values[-1:] + 1) != 0
