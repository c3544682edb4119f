"""Reading the facts. Rows go from the driver into arrays in batches, never into objects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, cast, select
from sqlmodel import Session, col, func

from modelrank.leaderboard import facts
from modelrank.leaderboard.facts import NO_MODEL, Facts
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO, yes_value
from modelrank.ledger.tables import Bet, Call, Forecast, Market, Strategy, Wakeup
from modelrank.router import spend
from modelrank.router.purposes import RANKED

BATCH = 2000
Arrays = dict[str, Any]


@dataclass(frozen=True)
class Column:
    """`kind` is the NumPy type of what the driver hands over; `code` turns a name into a number."""

    sql: Any
    kind: Any
    code: Callable[[str], int] | None = None

    def array(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.code:
            return np.fromiter(map(self.code, values.tolist()), np.int64, len(values))
        return values.astype(np.int64) if values.dtype.kind == "M" else values.copy()


def load(session: Session) -> Facts:
    strategies = _strategies(session)
    market_ids, markets = _markets(session)
    reader = _Reader(session, _indexes(strategies.id), _indexes(market_ids))
    forecasts = facts.scored(reader.forecasts(), markets)
    record = facts.Record(reader.bets(), forecasts, reader.calls(), reader.wakeups())
    return Facts(strategies, markets, record)


def _fetch(
    session: Session, columns: Mapping[str, Column], *where: Any, order: Any = None
) -> Arrays:
    query = select(*(column.sql.label(name) for name, column in columns.items()))
    kinds = np.dtype([(name, column.kind) for name, column in columns.items()])
    parts = {name: [column.array(np.empty(0, column.kind))] for name, column in columns.items()}
    with session.connection().execute(query.where(*where).order_by(order)) as result:
        while rows := result.cursor.fetchmany(BATCH):
            batch = np.array(rows, kinds)
            for name, column in columns.items():
                parts[name].append(column.array(batch[name]))
    return {name: np.concatenate(parts.pop(name)) for name in columns}


def _time(session: Session, time: Any) -> Column:
    if session.get_bind().dialect.name == "sqlite":
        return Column(time, "datetime64[us]")  # stored as text, which NumPy reads fastest
    return Column(cast(func.extract("epoch", time) * 1_000_000, BigInteger), np.int64)


def _indexes(names: list[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


def _strategies(session: Session) -> facts.Strategies:
    columns = {
        "id": Column(Strategy.id, object),
        "enabled": Column(Strategy.enabled, bool),
        "algorithmic": Column(Strategy.algorithmic, bool),
    }
    found = _fetch(session, columns, order=Strategy.id)
    return facts.Strategies(found.pop("id").tolist(), **found)


def _markets(session: Session) -> tuple[list[str], facts.Markets]:
    columns = {
        "id": Column(Market.id, object),
        "outcome": Column(Market.outcome, object),
        "probability": Column(Market.resolution_probability, object),
        "group": Column(Market.group, object, facts.group_code),
        "price": Column(Market.price, float),
        "liquidity": Column(Market.liquidity, float),
        "decided": Column(DECIDED, bool),
        "paid": Column(col(Market.status) == "paid", bool),
        "scored": Column(DECIDED & YES_OR_NO, bool),
        "decided_at": _time(session, func.coalesce(Market.decided_at, Market.created_at)),
    }
    found = _fetch(session, columns)
    yes_pays = np.array(list(map(yes_value, found.pop("outcome"), found.pop("probability"))), float)
    return found.pop("id").tolist(), facts.Markets(**found, yes_pays=yes_pays)


@dataclass(frozen=True)
class _Reader:
    session: Session
    strategies: Mapping[str, int]
    markets: Mapping[str, int]

    def bets(self) -> facts.Bets:
        columns = self._who(Bet, Bet.position_opened_at) | {
            "market": Column(Bet.market, object, self.markets.__getitem__),
            "yes": Column(col(Bet.side) == "YES", bool),
            "stake": Column(Bet.stake, float),
            "shares": Column(Bet.shares, float),
            "price": Column(Bet.price_before, float),
        }
        return facts.Bets(**_fetch(self.session, columns, order=Bet.id))

    def forecasts(self) -> facts.Forecasts:
        columns = self._who(Forecast, Forecast.time) | {
            "market": Column(Forecast.market, object, self.markets.__getitem__),
            "raw": Column(Forecast.raw, float),
            "calibrated": Column(Forecast.calibrated, float),
            "price": Column(Forecast.price, float),
        }
        return facts.Forecasts(**_fetch(self.session, columns))

    def calls(self) -> facts.Calls:
        columns = self._who(Call, Call.time) | {
            **{s: Column(col(Call.status) == s, bool) for s in ("hold", "invalid", "error")},
            "billed": Column(spend.BILLED, bool),
            "cost": Column(Call.cost_usd, float),
            "at_list_price": Column(col(Call.cost_source) == "list", bool),
        }
        of_the_fleet = col(Call.purpose).in_(RANKED), col(Call.model_id).is_not(None)
        return facts.Calls(**_fetch(self.session, columns, *of_the_fleet))

    def wakeups(self) -> facts.Wakeups:
        failed = {"failed": Column(col(Wakeup.status) == "failed", bool)}
        return facts.Wakeups(**_fetch(self.session, self._who(Wakeup, Wakeup.time) | failed))

    def _who(self, table: Any, time: Any) -> dict[str, Column]:
        return {
            "model": Column(func.coalesce(table.model_id, NO_MODEL), np.int64),
            "strategy": Column(table.strategy, object, self.strategies.__getitem__),
            "time": _time(self.session, time),
        }
