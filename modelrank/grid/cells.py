"""Defines the grid's nine cells, and the calendar on which candles open and close.

A *cell* pairs a *horizon*, which is how far ahead a model predicts, with a *timeframe*, which is
the length of the candles that it is shown. Times here are seconds since 1970, in UTC.
"""

import re
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from modelrank.config.clock import iso
from modelrank.config.grid import SlotHours
from modelrank.stats.scores import Ints

HOUR, DAY = 3600, 86_400
HORIZONS = {"1H": HOUR, "4H": 4 * HOUR, "1D": DAY, "1W": 7 * DAY, "1M": 30 * DAY}
LONGEST_HORIZON = max(HORIZONS.values())
TIMEFRAMES = ("1h", "4h", "1d", "1w", "1M")
MONTH = "1M"
_UNITS = {"m": 60, "h": HOUR, "d": DAY, "w": 7 * DAY, "M": 31 * DAY}
_FIRST_MONDAY = 4 * DAY


class Cell(NamedTuple):
    horizon: str
    timeframe: str

    @property
    def name(self) -> str:
        return f"{self.horizon}-{self.timeframe}"

    @property
    def seconds(self) -> int:
        return HORIZONS[self.horizon]


CELLS = (
    Cell("1H", "1h"),
    Cell("4H", "4h"),
    Cell("4H", "1h"),
    Cell("1D", "1d"),
    Cell("1D", "4h"),
    Cell("1W", "1w"),
    Cell("1W", "1d"),
    Cell("1M", "1M"),
    Cell("1M", "1w"),
)
"""The ledger stores each pair as its index here, so the order must never change."""
CELL_SECONDS = np.array([cell.seconds for cell in CELLS])
CELL_LIST = ", ".join(f"{cell.horizon} on {cell.timeframe}" for cell in CELLS)


def cadence(cell: Cell, hours: SlotHours) -> int:
    """Returns the seconds from one question to the next for this cell's forecast horizon."""
    every = hours.hour, hours.four_hours, hours.day, hours.week, hours.month
    return every[list(HORIZONS).index(cell.horizon)] * HOUR


def span_number(text: str) -> int:
    """Returns the index in HORIZONS and TIMEFRAMES of a span such as "4H", or raises ValueError.

    Neither list has minutes, so "1m" is read as a month.
    """
    name = re.sub(r"\s", "", text).upper()
    name = {"24H": "1D", "7D": "1W", "30D": "1M", "1MO": "1M"}.get(name, name)
    if name not in HORIZONS:
        raise ValueError(f'"{text:.40}" is not one of {", ".join(HORIZONS)}.')
    return list(HORIZONS).index(name)


def length(timeframe: str) -> int:
    """Returns the length of one candle in seconds. A month counts as 31 days."""
    return int(timeframe[:-1]) * _UNITS[timeframe[-1]]


def number(timeframe: str, times: ArrayLike) -> Ints:
    """Returns the number, counted from 1970, of each time's candle. Weeks begin on Monday."""
    seconds = np.asarray(times, np.int64)
    if timeframe == MONTH:
        return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    return (seconds - _FIRST_MONDAY * (timeframe == "1w")) // length(timeframe)


def opening(timeframe: str, numbers: ArrayLike) -> Ints:
    """Returns the opening time of each candle, given its number as `number` counts it."""
    counted = np.asarray(numbers, np.int64)
    if timeframe == MONTH:
        return counted.astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)
    return counted * length(timeframe) + _FIRST_MONDAY * (timeframe == "1w")


def opens_a_candle(timeframe: str, times: Ints) -> NDArray[np.bool_]:
    return np.asarray(opening(timeframe, number(timeframe, times)) == times)


def moment(seconds: float | np.integer) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


def stamp(seconds: float | np.integer) -> str:
    return iso(moment(seconds))
