"""The ledger's rows as arrays, ready for scoring."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlmodel import Session, col, func

from modelrank.ledger.outcomes import DECIDED, YES_OR_NO, yes_value
from modelrank.ledger.tables import Bet, Call, Forecast, Market, Strategy
from modelrank.stats.scores import Floats, Ints

Flags = NDArray[np.bool_]
NO_MODEL = 0
NEVER = np.iinfo(np.int64).max
_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


@dataclass(frozen=True)
class Markets:
    price: Floats
    liquidity: Floats
    yes_pays: Floats  # NaN without an outcome, or when cancelled
    decided: Flags
    paid: Flags
    scored: Flags  # decided YES or NO
    decided_at: Ints


@dataclass(frozen=True)
class Rows:
    """`model` holds ledger ids; `strategy` and `market` hold indexes. Times are microseconds."""

    model: Ints
    strategy: Ints
    time: Ints


@dataclass(frozen=True)
class Bets(Rows):
    """`time` is when the bet's position opened, which is what a window goes by."""

    market: Ints
    yes: Flags
    stake: Floats
    shares: Floats


@dataclass(frozen=True)
class Forecasts(Rows):
    market: Ints
    raw: Floats
    calibrated: Floats
    price: Floats


@dataclass(frozen=True)
class Calls(Rows):
    status: NDArray[np.str_]
    cost: Floats  # NaN where unknown
    at_list_price: Flags


@dataclass(frozen=True)
class Facts:
    counted: Flags  # by strategy: enabled and driven by models
    markets: Markets
    bets: Bets
    forecasts: Forecasts
    calls: Calls


def micros(time: datetime | None) -> int:
    return NEVER if time is None else (time - _EPOCH) // _TICK


def load(session: Session) -> Facts:
    ids, enabled, algorithmic = _columns(
        session, Strategy.id, Strategy.enabled, Strategy.algorithmic
    )
    strategies = {name: index for index, name in enumerate(ids)}
    index, markets = _markets(session)
    return Facts(
        np.array(enabled, bool) & ~np.array(algorithmic, bool),
        markets,
        _bets(session, strategies, index),
        _forecasts(session, strategies, index),
        _calls(session, strategies),
    )


def _columns(session: Session, *columns: Any, where: Any = True) -> list[Sequence[Any]]:
    rows = session.connection().execute(select(*columns).where(where)).all()
    return list(zip(*rows, strict=True)) or [()] * len(columns)


def _ints(values: Iterable[int]) -> Ints:
    return np.fromiter(values, np.int64)


def _who(table: Any, time: Any) -> tuple[Any, ...]:
    return func.coalesce(table.model_id, NO_MODEL), table.strategy, time


def _rows(columns: list[Sequence[Any]], strategies: Mapping[str, int]) -> tuple[Ints, Ints, Ints]:
    model, strategy, time = columns[:3]
    return _ints(model), _ints(strategies[s] for s in strategy), _ints(map(micros, time))


def _markets(session: Session) -> tuple[dict[str, int], Markets]:
    ids, price, liquidity, outcome, probability, decided, paid, binary, at = _columns(
        session,
        Market.id,
        Market.price,
        Market.liquidity,
        Market.outcome,
        Market.resolution_probability,
        DECIDED,
        col(Market.status) == "paid",
        YES_OR_NO,
        Market.decided_at,
    )
    return {name: index for index, name in enumerate(ids)}, Markets(
        price=np.array(price, float),
        liquidity=np.array(liquidity, float),
        yes_pays=np.array(list(map(yes_value, outcome, probability)), float),
        decided=np.array(decided, bool),
        paid=np.array(paid, bool),
        scored=np.array(decided, bool) & np.array(binary, bool),
        decided_at=_ints(map(micros, at)),
    )


def _bets(session: Session, strategies: Mapping[str, int], markets: Mapping[str, int]) -> Bets:
    who = _who(Bet, Bet.position_opened_at)
    columns = _columns(session, *who, Bet.market, col(Bet.side) == "YES", Bet.stake, Bet.shares)
    market, yes, stake, shares = columns[3:]
    return Bets(
        *_rows(columns, strategies),
        _ints(markets[m] for m in market),
        np.array(yes, bool),
        np.array(stake, float),
        np.array(shares, float),
    )


def _forecasts(
    session: Session, strategies: Mapping[str, int], markets: Mapping[str, int]
) -> Forecasts:
    figures = Forecast.raw, Forecast.calibrated, Forecast.price
    columns = _columns(session, *_who(Forecast, Forecast.time), Forecast.market, *figures)
    raw, calibrated, price = (np.array(column, float) for column in columns[4:])
    market = _ints(markets[m] for m in columns[3])
    return Forecasts(*_rows(columns, strategies), market, raw, calibrated, price)


def _calls(session: Session, strategies: Mapping[str, int]) -> Calls:
    bill = Call.status, Call.cost_usd, col(Call.cost_source) == "list"
    columns = _columns(session, *_who(Call, Call.time), *bill, where=Call.purpose == "fleet")
    status, cost, listed = columns[3:]
    return Calls(
        *_rows(columns, strategies),
        np.array(status, str),
        np.array(cost, float),
        np.array(listed, bool),
    )
