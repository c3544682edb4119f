"""Stores candles in the ledger, and loads candles and calls from it as arrays."""

import math
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np
from sqlalchemy import case, func, insert, select
from sqlmodel import Session, col

from modelrank.grid.calls import ABSENT, INVALID, MAX_DISTANCE, OK, GridCalls
from modelrank.grid.candles import CandleSeries, Prices
from modelrank.ledger import meta
from modelrank.ledger.database import lock
from modelrank.ledger.pool import Member
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.grid import GridCandle, GridForecast, GridQuestion, attempt_key
from modelrank.ledger.tables.seal import CostCorrection
from modelrank.router import spend
from modelrank.stats.scores import Floats, Ints

_CANDLE = "time", "open", "high", "low", "close", "volume"
ROWS_AT_ONCE = 20_000


def begin_change(session: Session) -> None:
    """Takes the grid's write lock, and changes its revision so that readers drop cached figures."""
    lock(session, "grid")
    meta.put(session, "grid_revision", uuid.uuid4().hex)


def revision(session: Session) -> str | None:
    """Returns a token that changes with the grid's data, including late or corrected costs."""
    changed = meta.get(session, "grid_revision")
    corrected = session.scalar(select(func.max(CostCorrection.id)))
    of_grid = select(col(Call.id)).where(col(Call.purpose) == "grid")
    billed = changed and session.scalar(of_grid.order_by(col(Call.id).desc()).limit(1))
    return changed and f"{changed}/{corrected}/{billed}"


def load_series(session: Session, instrument: str, timeframe: str, since: int = 0) -> CandleSeries:
    query = (
        select(*(getattr(GridCandle, name) for name in _CANDLE))
        .where(col(GridCandle.instrument) == instrument, col(GridCandle.timeframe) == timeframe)
        .where(col(GridCandle.time) >= since)
        .order_by(col(GridCandle.time))
    )
    return CandleSeries.of(timeframe, _numbers(session, query))


def load_prices(session: Session) -> dict[str, Prices]:
    prices: dict[str, Prices] = {}
    kinds = select(col(GridCandle.instrument), col(GridCandle.timeframe)).distinct()
    for instrument, timeframe in sorted(session.execute(kinds).all()):
        series = load_series(session, instrument, timeframe)
        prices.setdefault(instrument, Prices({})).supplied[timeframe] = series
    return prices


def add_candles(session: Session, instrument: str, series: CandleSeries) -> list[int]:
    """Stores the candles that are new, and returns the times of any that differ from stored ones.

    A stored candle is never replaced.
    """
    if not len(series):
        return []
    begin_change(session)
    stored = load_series(session, instrument, series.timeframe, int(series.time[0]))
    known = np.isin(series.time, stored.time)
    before = stored.values[np.searchsorted(stored.time, series.time[known])]
    differs = (np.abs(before - series.values[known]) > 0).any(axis=1)
    new, whose = series[~known], {"instrument": instrument, "timeframe": series.timeframe}
    for start in range(0, len(new), ROWS_AT_ONCE):
        part = new[start : start + ROWS_AT_ONCE]
        rows = [
            whose | dict(zip(_CANDLE, (time, *prices, None if math.isnan(v) else v), strict=True))
            for time, (*prices, v) in zip(part.time.tolist(), part.values.tolist(), strict=True)
        ]
        session.execute(insert(GridCandle), rows)
    return list(series.time[known][differs].tolist())


def load_calls(session: Session, members: Mapping[int, Member]) -> tuple[GridCalls, Ints]:
    """Returns the newest answer of each model to each question, and the id of its first ledger row.

    The calls are in the ledger's order. Their `models` are the `members` in order of id.
    """
    question, forecast = GridQuestion, GridForecast
    instruments = sorted(session.scalars(select(col(question.instrument)).distinct()))
    places = {name: place for place, name in enumerate(instruments)} or {"": 0}
    coin = case(places, value=col(question.instrument))
    asked = select(col(question.id), coin, col(question.cell), col(question.slot))
    questions = _numbers(session, asked.order_by(col(question.id))).astype(np.int64)
    status = case({"ok": OK, "invalid": INVALID}, value=col(forecast.status), else_=ABSENT)
    columns: Any = (
        *(forecast.question_id, forecast.model_id, status, forecast.side, forecast.confidence),
        *(forecast.take_profit_pct, forecast.stop_loss_pct),
    )
    ends = (
        select(func.min(forecast.id).label("first"), func.max(forecast.id).label("newest"))
        .group_by(col(forecast.question_id), col(forecast.model_id))
        .subquery()
    )
    query = select(*columns, ends.c.first).join(ends, ends.c.newest == forecast.id)
    table = _numbers(session, query.order_by(col(forecast.id))).T
    question_id, model_id, state, side = table[:4].astype(np.int64)
    _, instrument, cell, slot = questions[np.searchsorted(questions[:, 0], question_id)].T.copy()
    confidence, take_profit, stop_loss = table[4:7].copy()
    # Earlier releases stored answers with such large distances as valid.
    state[(take_profit > MAX_DISTANCE) | (stop_loss > MAX_DISTANCE)] = INVALID
    ids = sorted(members)
    spent = spend.by_key(session, Call.purpose == "grid")
    keys = map(attempt_key, question_id.tolist(), model_id.tolist())
    calls = GridCalls(
        tuple(members[model].label for model in ids),
        tuple(instruments),
        *(np.searchsorted(ids, model_id), instrument, cell, slot, state, side),
        *(confidence, take_profit, stop_loss),
        cost=np.array([spent.get(key, 0.0) for key in keys], float),
    )
    return calls, table[7].astype(np.int64)


def _numbers(session: Session, query: Any) -> Floats:
    """Returns the query's rows as a two-dimensional array of floats, with NaN for NULL."""
    result = session.connection().execute(query)
    parts = [np.array(list(map(tuple, rows)), float) for rows in result.partitions(500)]
    return np.concatenate([np.zeros((0, len(query.selected_columns))), *parts])
