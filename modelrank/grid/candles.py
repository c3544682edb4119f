"""Holds price candles as arrays, and combines short candles into longer ones."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelrank.grid import cells
from modelrank.stats.scores import Floats, Ints

OPEN, HIGH, LOW, CLOSE, VOLUME = range(5)


@dataclass(frozen=True)
class CandleSeries:
    """Closed candles, oldest first, each stamped at its open. An unknown volume is NaN."""

    timeframe: str
    time: Ints
    # Each candle has a row of open, high, low, close and volume.
    values: Floats

    @classmethod
    def of(cls, timeframe: str, rows: ArrayLike) -> "CandleSeries":
        """Builds a series from rows of time, open, high, low, close and volume, oldest first."""
        table = np.array(rows, float).reshape(-1, 6)
        return cls(timeframe, table[:, 0].astype(np.int64), table[:, 1:])

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> "CandleSeries":
        return CandleSeries(self.timeframe, self.time[rows], self.values[rows])

    @cached_property
    def numbers(self) -> Ints:
        """Returns each candle's number counted from 1970. Consecutive candles differ by 1."""
        return cells.number(self.timeframe, self.time)

    @cached_property
    def end(self) -> Ints:
        return cells.opening(self.timeframe, self.numbers + 1)

    def ending_at(self, times: Ints) -> Ints:
        """Returns, for each time, the index of the candle that ends then, or −1 if none does."""
        if not len(self):
            return np.full(len(times), -1)
        rows = np.minimum(np.searchsorted(self.end, times), len(self) - 1)
        return np.where(self.end[rows] == times, rows, -1)

    def closed_by(self, time: int, count: int) -> "CandleSeries":
        """Returns the candles of the last `count` periods that had ended by `time`.

        There are fewer than `count` if some are missing.
        """
        forming = int(cells.number(self.timeframe, time))
        return self[slice(*np.searchsorted(self.numbers, [forming - count, forming]))]

    def gaps(self) -> list[tuple[int, int]]:
        """Returns the start time and the number of missing candles for each gap in the series."""
        missing = np.diff(self.numbers) - 1
        return [(int(self.end[row]), int(missing[row])) for row in np.flatnonzero(missing)]


def resample(fine: CandleSeries, timeframe: str) -> CandleSeries:
    """Combines candles into longer ones, leaving out any for which a short candle is missing."""
    if not len(fine):
        return CandleSeries.of(timeframe, [])
    numbers = cells.number(timeframe, fine.time)
    first = np.flatnonzero(np.r_[True, np.diff(numbers) > 0])
    last = np.r_[first[1:], len(fine)] - 1
    start, end = (cells.opening(timeframe, numbers[first] + step) for step in (0, 1))
    whole = (fine.time[first] == start) & (fine.end[last] == end)
    whole &= fine.numbers[last] - fine.numbers[first] == last - first
    values = (
        fine.values[first, OPEN],
        np.maximum.reduceat(fine.values[:, HIGH], first),
        np.minimum.reduceat(fine.values[:, LOW], first),
        fine.values[last, CLOSE],
        np.add.reduceat(fine.values[:, VOLUME], first),
    )
    return CandleSeries(timeframe, start, np.column_stack(values))[whole]


@dataclass
class Prices:
    """All the candles of one instrument, by timeframe."""

    supplied: dict[str, CandleSeries]
    _charts: dict[str, CandleSeries] = field(default_factory=dict)

    @property
    def finest(self) -> CandleSeries:
        return self.supplied[min(self.supplied, key=cells.length)]

    def chart(self, timeframe: str) -> CandleSeries:
        """Returns the candles of this timeframe, building missing ones from shorter candles."""
        if timeframe not in self._charts:
            usable = [t for t in self.supplied if cells.length(t) <= cells.length(timeframe)]
            usable.sort(key=cells.length, reverse=True)
            parts = [CandleSeries.of(timeframe, [])]
            parts += [resample(self.supplied[t], timeframe) for t in usable]
            time, first = np.unique(np.concatenate([p.time for p in parts]), return_index=True)
            values = np.concatenate([part.values for part in parts])[first]
            self._charts[timeframe] = CandleSeries(timeframe, time, values)
        return self._charts[timeframe]
