"""Builds the *payload*, which is the prompt with a price chart that every model is sent."""

import math

import numpy as np

from modelrank.grid import cells
from modelrank.grid.candles import CLOSE, CandleSeries, Prices
from modelrank.grid.cells import Cell

_SPANS = {"1H": "1 hour", "4H": "4 hours", "1D": "1 day", "1W": "7 days", "1M": "30 days"}
_CHARTS = {"1h": "1-hour", "4h": "4-hour", "1d": "Daily", "1w": "Weekly", "1M": "Monthly"}
WORDING = """\
Call the direction of {instrument} over the next {span}.
It is now {now} UTC. The entry price is {entry}.

{chart} candles, oldest first, each stamped at its open. All have closed.{missing}
{rows}

Answer with one JSON object:
- side: "long" if the price will end above the entry, "short" if below, or "sideways" for no trade.
- confidence: the chance that your side is right, a whole number from 0 to 100.
- takeProfitPct and stopLossPct: how far from the entry the trade closes at a profit and at a \
loss, in percent (2 means 2%). Both must be above zero for long and short. For sideways they are \
ignored."""


class NoChart(Exception):
    """Raised when a question cannot be asked because the candles that it needs are missing."""


def payload(instrument: str, prices: Prices, cell: Cell, slot: int, candles: int) -> str:
    finest = prices.finest
    entry = int(finest.ending_at(np.array([slot]))[0])
    if entry < 0:
        raise NoChart("no candle ends at the slot")
    chart = prices.chart(cell.timeframe).closed_by(slot, candles)
    if not len(chart):
        raise NoChart(f"no whole {cell.timeframe} candle has closed")
    missing = int(cells.number(cell.timeframe, slot) - chart.numbers[0]) - len(chart)
    return WORDING.format(
        instrument=instrument,
        span=_SPANS[cell.horizon],
        now=f"{cells.moment(slot):%Y-%m-%d %H:%M}",
        entry=_plain(finest.values[entry, CLOSE], 12),
        chart=_CHARTS[cell.timeframe],
        missing=f" Candles missing from the data: {missing}." if missing else "",
        rows=_rows(chart),
    )


def _rows(chart: CandleSeries) -> str:
    form = "%Y-%m-%d %H:%M" if cells.length(chart.timeframe) < cells.DAY else "%Y-%m-%d"
    lines = ["time,open,high,low,close,volume"]
    for time, (*prices, volume) in zip(chart.time.tolist(), chart.values.tolist(), strict=True):
        figures = [_plain(price, 12) for price in prices] + [_plain(volume, 5)]
        lines.append(",".join([f"{cells.moment(time):{form}}", *figures]))
    return "\n".join(lines)


def _plain(value: float, digits: int) -> str:
    if math.isnan(value):
        return ""
    return np.format_float_positional(value, precision=digits, fractional=False, trim="-")


def most_tokens(text: str) -> int:
    """Returns a high estimate of the text's tokens, counting one for every digit or mark.

    Some models split a chart's numbers that finely.
    """
    letters = sum(map(str.isalpha, text))
    return len(text) - letters + letters // 4
