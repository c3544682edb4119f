"""Defines the arrays in which the ledger's rows are held for scoring."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sqlmodel import Session

from modelrank.config.clock import EPOCH
from modelrank.leaderboard.fetching import FetchedColumn, fetch
from modelrank.ledger.tables import Strategy
from modelrank.ledger.windows import Span
from modelrank.stats.scores import Floats, Ints, time_weights

Flags = NDArray[np.bool_]
NO_MODEL = 0
DAY = 86_400_000_000  # in microseconds
_TICK = timedelta(microseconds=1)


@dataclass(frozen=True)
class StrategyFacts:
    id: list[str]
    enabled: Flags
    algorithmic: Flags

    def in_view(self, *, all_time: bool) -> Flags:
        """Returns which strategies a board covers. Only `all_time` keeps the disabled ones."""
        return self.enabled | all_time


def load_strategies(session: Session) -> StrategyFacts:
    columns = {
        "id": FetchedColumn(Strategy.id, object),
        "enabled": FetchedColumn(Strategy.enabled, bool),
        "algorithmic": FetchedColumn(Strategy.algorithmic, bool),
    }
    found = fetch(session, columns, order=Strategy.id)
    return StrategyFacts(found.pop("id").tolist(), **found)


@dataclass(frozen=True)
class Markets:
    """The ledger's markets, with one array for each column. A row's `market` indexes them."""

    group: Ints  # the `group_code` of its group of related markets
    price: Floats
    liquidity: Floats
    yes_pays: Floats  # NaN without an outcome, or when cancelled
    decided: Flags
    paid: Flags
    scored: Flags  # decided YES or NO
    decided_at: Ints  # a placeholder unless `decided`
    # The close as it was known when all entrants were asked about the market, if they were. For a
    # market with no close, it is when the market opened.
    closes_at: Ints


@dataclass(frozen=True)
class ArrayRows:
    """Rows of one kind, with one array for each column.

    `model` holds ledger ids, while `strategy` and `market` hold indexes. Times are microseconds.
    """

    model: Ints
    strategy: Ints
    time: Ints

    def __len__(self) -> int:
        return len(self.model)

    def where(self, wanted: Flags) -> Self:
        return self.at(np.flatnonzero(wanted))

    def at(self, places: Ints) -> Self:
        return type(self)(**{name: column[places] for name, column in vars(self).items()})

    def of_model(self, model: int) -> Self:
        return self.where(self.model == model)

    def during(self, span: Span) -> Flags:
        within = np.ones(len(self), bool)
        if span.start:
            within &= self.time >= micros(span.start)
        if span.end:
            within &= self.time < micros(span.end)
        return within

    def within(self, span: Span, strategies: Flags, models: list[int]) -> Self:
        chosen = strategies[self.strategy] & np.isin(self.model, models)
        return self.where(self.during(span) & chosen)


@dataclass(frozen=True)
class Bets(ArrayRows):
    """Bets in ledger order.

    `time` is when the bet's position opened, so that a whole position falls in one period of the
    board.
    """

    market: Ints
    yes: Flags
    stake: Floats
    shares: Floats
    price: Floats


@dataclass(frozen=True)
class ForecastRows(ArrayRows):
    market: Ints
    raw: Floats
    calibrated: Floats
    price: Floats


@dataclass(frozen=True)
class Scored(ForecastRows):
    """Forecasts made before an outcome of YES or NO."""

    weight: Floats


@dataclass(frozen=True)
class Calls(ArrayRows):
    """Calls to models, in which `model` is the entrant and `paid_to` is the model that was called.

    The two differ where an entrant, such as an ensemble, called another model to reach its answer.
    """

    paid_to: Ints
    hold: Flags
    invalid: Flags
    error: Flags
    billed: Flags
    cost: Floats  # by `spend.COST`; NaN where unknown
    at_list_price: Flags


@dataclass(frozen=True)
class Charges(ArrayRows):
    """A row for each billed call and each market that it asked about.

    Those markets share the call's cost evenly.
    """

    market: Ints
    call_cost: Floats  # NaN where unknown
    markets_asked: Ints


@dataclass(frozen=True)
class WakeupRows(ArrayRows):
    failed: Flags


@dataclass(frozen=True)
class Record:
    """The bets, forecasts, calls and turns (wakeups) of some models, for some strategies."""

    bets: Bets
    forecasts: Scored
    calls: Calls
    wakeups: WakeupRows
    charges: Charges

    def of_model(self, model: int) -> "Record":
        return Record(*(rows.of_model(model) for rows in vars(self).values()))

    def within(self, span: Span, strategies: Flags, models: list[int]) -> "Record":
        return Record(*(rows.within(span, strategies, models) for rows in vars(self).values()))

    def has(self, model: int) -> bool:
        return any((rows.model == model).any() for rows in vars(self).values())


def scored(forecasts: ForecastRows, markets: Markets) -> Scored:
    """Returns the forecasts made before an outcome of YES or NO, weighted by how long each stood.

    Pass the forecasts of every model, since a weight depends on when the next forecast came.
    """
    in_time = forecasts.time < markets.decided_at[forecasts.market]
    kept = forecasts.where(markets.scored[forecasts.market] & in_time)
    series = kept.strategy * len(markets.price) + kept.market
    weight = time_weights(series, kept.time, markets.decided_at[kept.market])
    return Scored(**vars(kept), weight=weight)


def group_code(group: str) -> int:
    """Returns a number for a group of related markets that depends on its name alone.

    The number fixes the group's random weights in the bootstrap, so new markets leave those of
    older groups as they were.
    """
    return int.from_bytes(hashlib.sha256(group.encode()).digest()[:7])


def micros(time: datetime) -> int:
    return (time - EPOCH) // _TICK


def from_micros(time: int) -> datetime:
    return EPOCH + time * _TICK
