"""The ledger's rows as arrays, ready for scoring."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from modelrank.config.clock import EPOCH
from modelrank.ledger.windows import Span
from modelrank.stats.scores import Floats, Ints, time_weights

Flags = NDArray[np.bool_]
NO_MODEL = 0
DAY = 86_400_000_000  # in microseconds
_TICK = timedelta(microseconds=1)


@dataclass(frozen=True)
class Strategies:
    id: list[str]
    enabled: Flags
    algorithmic: Flags


@dataclass(frozen=True)
class Markets:
    group: Ints  # see `group_code`
    price: Floats
    liquidity: Floats
    yes_pays: Floats  # NaN without an outcome, or when cancelled
    decided: Flags
    paid: Flags
    scored: Flags  # decided YES or NO
    decided_at: Ints  # means nothing unless decided
    closes_at: Ints  # as its panel knew it, if it had one; when it opened, if it has no close


@dataclass(frozen=True)
class Rows:
    """`model` holds ledger ids; `strategy` and `market` hold indexes. Times are microseconds."""

    model: Ints
    strategy: Ints
    time: Ints

    def __len__(self) -> int:
        return len(self.model)

    def where(self, wanted: Flags) -> Self:
        index = np.flatnonzero(wanted)
        return type(self)(**{name: column[index] for name, column in vars(self).items()})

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
class Bets(Rows):
    """In ledger order. `time` is when the bet's position opened, which a window goes by."""

    market: Ints
    yes: Flags
    stake: Floats
    shares: Floats
    price: Floats


@dataclass(frozen=True)
class Forecasts(Rows):
    market: Ints
    raw: Floats
    calibrated: Floats
    price: Floats


@dataclass(frozen=True)
class Scored(Forecasts):
    """Forecasts made before an outcome of YES or NO."""

    weight: Floats


@dataclass(frozen=True)
class Calls(Rows):
    """`model` is the entrant. A call that was `paid_to` another is a part of its attempt."""

    paid_to: Ints
    hold: Flags
    invalid: Flags
    error: Flags
    billed: Flags
    cost: Floats  # by `spend.COST`; NaN where unknown
    at_list_price: Flags


@dataclass(frozen=True)
class Charges(Rows):
    """Each billed call once for every market of its wakeup, which share its cost evenly."""

    market: Ints
    call_cost: Floats  # NaN where unknown
    markets_asked: Ints


@dataclass(frozen=True)
class Wakeups(Rows):
    failed: Flags


@dataclass(frozen=True)
class Record:
    """What some models did for some strategies."""

    bets: Bets
    forecasts: Scored
    calls: Calls
    wakeups: Wakeups
    charges: Charges

    def of_model(self, model: int) -> "Record":
        return Record(*(rows.where(rows.model == model) for rows in self._tables()))

    def within(self, span: Span, strategies: Flags, models: list[int]) -> "Record":
        return Record(*(rows.within(span, strategies, models) for rows in self._tables()))

    def has(self, model: int) -> bool:
        return any((rows.model == model).any() for rows in self._tables())

    def _tables(self) -> tuple[Any, ...]:
        return self.bets, self.forecasts, self.calls, self.wakeups, self.charges


def scored(forecasts: Forecasts, markets: Markets) -> Scored:
    """Give this every forecast: weights are set before any exclusion."""
    in_time = forecasts.time < markets.decided_at[forecasts.market]
    kept = forecasts.where(markets.scored[forecasts.market] & in_time)
    series = kept.strategy * len(markets.price) + kept.market
    weight = time_weights(series, kept.time, markets.decided_at[kept.market])
    return Scored(**vars(kept), weight=weight)


def group_code(group: str) -> int:
    """From the name alone, so that new markets leave the draws of older groups as they were."""
    return int.from_bytes(hashlib.sha256(group.encode()).digest()[:7])


def micros(time: datetime) -> int:
    return (time - EPOCH) // _TICK


def from_micros(time: int) -> datetime:
    return EPOCH + time * _TICK
