"""Works out each forecast's result: whether its direction was right, and what its trade made.

A forecast, or *call*, of long or short opens a trade at the *entry*, which is the price when it was
asked. The trade closes at its target or its stop, whichever is touched first, or else at *expiry*,
when its horizon ends. If one candle touches both, the stop counts.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from modelrank.config.grid import Scoring
from modelrank.grid.calls import OK, Flags, GridCalls, groups
from modelrank.grid.candles import CLOSE, HIGH, LOW, CandleSeries, Prices
from modelrank.grid.cells import stamp
from modelrank.stats.scores import Floats, Ints

EXITS = (None, "target", "stop", "stop (target also touched)", "expiry")
NO_TRADE, TARGET, STOP, BOTH, EXPIRY = range(5)
# A price within this share of a trade's target or stop counts as touching it. In floating point 100
# × 1.1 is slightly above 110, and a high of 110 must still count.
TOUCH = 1e-12


@dataclass(frozen=True)
class ScoredCalls(GridCalls):
    """Price forecasts together with their results.

    A forecast is `priced` if no candle is missing from when it was asked to when it fell due.
    `entry` and `final` are the prices at those two times. `exit` says how the trade closed, as an
    index into EXITS. An unknown price is NaN.
    """

    priced: Flags
    entry: Floats
    final: Floats
    exit: Ints
    exit_price: Floats
    exit_time: Ints
    profit: Floats

    @cached_property
    def settled(self) -> Flags:
        return np.asarray(self.priced & (self.status == OK))

    @cached_property
    def traded(self) -> Flags:
        """Returns a mask of the settled long and short calls, which alone can be right or wrong."""
        return np.asarray(self.settled & (self.side != 0))

    @cached_property
    def move(self) -> Ints:
        """Returns 1 where the price rose from entry to expiry, -1 where it fell, and else 0."""
        return np.sign(np.nan_to_num(self.final - self.entry)).astype(np.int64)

    @cached_property
    def hit(self) -> Flags:
        return np.asarray(self.traded & (self.move == self.side))


def settle(calls: GridCalls, prices: Mapping[str, Prices], rules: Scoring) -> ScoredCalls:
    size = len(calls)
    results: dict[str, Any] = {
        "priced": np.zeros(size, bool),
        "exit": np.zeros(size, np.int64),
        "exit_time": calls.expiry.copy(),
        "profit": np.zeros(size),
    } | {name: np.full(size, np.nan) for name in ("entry", "final", "exit_price")}
    for instrument, rows in groups(calls.instrument):
        if found := prices.get(calls.instruments[instrument]):
            _settle_on(found.finest, calls, rows, rules, results)
    return ScoredCalls(calls.models, calls.instruments, **calls.columns(), **results)


def _settle_on(
    series: CandleSeries, calls: GridCalls, rows: Ints, rules: Scoring, results: dict[str, Any]
) -> None:
    first, last = series.ending_at(calls.slot[rows]), series.ending_at(calls.expiry[rows])
    close = series.values[:, CLOSE]
    results["entry"][rows] = np.where(first >= 0, close[first], np.nan)
    whole = (first >= 0) & (last >= 0)
    whole &= series.numbers[last] - series.numbers[first] == last - first
    results["priced"][rows] = whole
    results["final"][rows] = np.where(whole, close[last], np.nan)
    trades = whole & (calls.status[rows] == OK) & (calls.side[rows] != 0)
    rows, first, last = rows[trades], first[trades], last[trades]
    side, entry = calls.side[rows], close[first]
    target, stop = levels(entry, side, calls.take_profit[rows], calls.stop_loss[rows])
    exit_, at = _exits(series, first + 1, last, side, target, stop)
    price = np.select([exit_ == TARGET, exit_ == EXPIRY], [target, close[last]], stop)
    results["exit"][rows], results["exit_price"][rows] = exit_, price
    results["exit_time"][rows] = series.end[at]
    results["profit"][rows] = profit(side, price / entry, rules)


def levels(entry: Any, side: Any, take_profit: Any, stop_loss: Any) -> tuple[Any, Any]:
    """Returns the target and stop prices, given their distances from the entry in percent."""
    return entry * (1 + side * take_profit / 100), entry * (1 - side * stop_loss / 100)


def profit(side: Ints, growth: Floats, rules: Scoring) -> Floats:
    """Returns each trade's profit after fees. `growth` is the exit price over the entry price.

    The entry and the exit each pay the fee on their own value.
    """
    return rules.position * (side * (growth - 1) - rules.fee_percent / 100 * (1 + growth))


def _exits(
    series: CandleSeries, first: Ints, last: Ints, side: Ints, target: Floats, stop: Floats
) -> tuple[Ints, Ints]:
    """Returns how each trade closes, as an index into EXITS, and the row of its last candle."""
    upper, lower = np.where(side > 0, target, stop), np.where(side > 0, stop, target)
    rose = first_reach(series.values[:, HIGH], first, last, upper * (1 - TOUCH))
    fell = first_reach(-series.values[:, LOW], first, last, -lower * (1 + TOUCH))
    won, lost = np.where(side > 0, rose, fell), np.where(side > 0, fell, rose)
    at = np.minimum(won, lost)
    exit_ = np.select([at > last, won < lost, won == lost], [EXPIRY, TARGET, BOTH], STOP)
    return exit_, np.minimum(at, last)


def first_reach(values: Floats, first: Ints, last: Ints, level: Floats) -> Ints:
    """Returns, for each search, the first row from `first` to `last` whose value reaches `level`.

    The result is `last + 1` if no row does. The search skips stretches of halving length whose
    maximum is below the level, so the work grows with the logarithm of the range.
    """
    peaks = [np.r_[values, np.inf]]
    for power in range(int((last - first).max(initial=0) + 1).bit_length() - 1):
        leap = 1 << power
        peaks.append(np.maximum(peaks[-1], np.r_[peaks[-1][leap:], np.full(leap, np.inf)]))
    at = first.copy()
    for power in reversed(range(len(peaks))):
        at += ((at + (1 << power) <= last + 1) & (peaks[power][at] < level)) << power
    return at


def name_waiting(scored: ScoredCalls, prices: dict[str, Prices]) -> list[str]:
    """Returns remarks on how many valid answers lack the candles to settle, by instrument."""
    waiting, remarks = scored[(scored.status == OK) & ~scored.priced], []
    for place, own in waiting.split(waiting.instrument):
        name = scored.instruments[place]
        if name not in prices:
            remarks.append(f"{name}: {_wait(len(own))}, since there are no candles for it.")
            continue
        series = prices[name].finest
        beyond = own.expiry > series.end[-1]
        if beyond.any():
            remarks.append(
                f"{name}: {_wait(beyond.sum())} for candles after {stamp(series.end[-1])}."
            )
        if not beyond.all():
            remarks.append(
                f"{name}: {_wait((~beyond).sum())} for missing {series.timeframe} candles. "
                f"The first has the slot {stamp(own.slot[~beyond].min())}."
            )
    return remarks


def _wait(count: int | np.integer) -> str:
    return "1 forecast waits" if count == 1 else f"{count:,} forecasts wait"
