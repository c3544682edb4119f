"""Candles, calls and a panel for the price grid."""

import json
import random
import zlib
from datetime import UTC, datetime

import numpy as np

from modelrank.config.grid import Scoring
from modelrank.grid.calls import OK, SIDES, GridCalls
from modelrank.grid.candles import CandleSeries, Prices
from modelrank.grid.cells import CELLS, HOUR, stamp
from modelrank.grid.settlement import settle

START = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())  # a Monday
CALLS_HEADER = (
    "model,instrument,horizon,timeframe,slot,side,confidence,take_profit_pct,stop_loss_pct"
)
PLACES = {cell.name: place for place, cell in enumerate(CELLS)}


def hourly(*candles):
    """Candle `i` ends `i` hours after START. Each is a close, a (high, low, close), or None."""
    rows = []
    for hour, candle in enumerate(candles):
        if candle is not None:
            high, low, close = candle if isinstance(candle, tuple) else (candle,) * 3
            rows.append((START + (hour - 1) * HOUR, close, high, low, close, 1.0))
    return CandleSeries.of("1h", rows)


def walk(hours, seed=0, start=START):
    """A random walk of hourly candles in whole cents, the first of which opens at `start`."""
    rng = np.random.default_rng(seed)
    close = 1000 * np.exp(np.cumsum(rng.normal(0, 0.005, hours)))
    open_, wicks = np.r_[1000, close[:-1]], 1 + rng.exponential(0.002, (2, hours))
    high, low = np.maximum(open_, close) * wicks[0], np.minimum(open_, close) / wicks[1]
    values = np.column_stack([open_, high, low, close, rng.uniform(1, 99, hours)]).round(2)
    return CandleSeries("1h", start + HOUR * np.arange(hours), values)


def call(
    hour=0,
    side="long",
    confidence=60,
    tp=50,
    sl=50,
    *,
    model="a",
    coin="BTC",
    cell="1H-1h",
    status=OK,
    cost=0.01,
):
    return (
        model,
        coin,
        PLACES[cell],
        START + hour * HOUR,
        status,
        SIDES[side],
        confidence,
        tp,
        sl,
        cost,
    )


def scored(calls, rules=None, **series):
    """`series` by instrument."""
    model, coin, *columns = zip(*calls, strict=True)
    (models, model), (coins, coin) = (np.unique(x, return_inverse=True) for x in (model, coin))
    whole, fractions = map(np.array, columns[:4]), (np.array(x, float) for x in columns[4:])
    made = GridCalls(tuple(models.tolist()), tuple(coins.tolist()), model, coin, *whole, *fractions)
    prices = {name: Prices({own.timeframe: own}) for name, own in series.items()}
    return settle(made, prices, rules or Scoring())


def write_candles(folder, series, name="BTCUSDT_1h.csv"):
    folder.mkdir(exist_ok=True)
    rows = zip(series.time, series.values.tolist(), strict=True)
    lines = [",".join([stamp(time), *map(str, values)]) for time, values in rows]
    (folder / name).write_text("\n".join(["timestamp,open,high,low,close,volume", *lines]) + "\n")
    return folder


def answer(side="long", confidence=70, tp=2, sl=1):
    return json.dumps(
        {"side": side, "confidence": confidence, "takeProfitPct": tp, "stopLossPct": sl}
    )


def chart_reader(body):
    """The model "trend" follows the last candle, "fade" opposes it, and any other guesses."""
    text, name = body["messages"][0]["content"], body["model"]
    rng = random.Random(zlib.crc32((name + text).encode()))
    last = [line for line in text.splitlines() if line[:2] == "20"][-1]
    open_, high, low, close = map(float, last.split(",")[1:5])
    sides = ["short", "long"] if name == "trend" else ["long", "short"]
    side = sides[close > open_] if name in ("trend", "fade") else rng.choice([*SIDES])
    reach = 100 * (high - low) / close + 0.05
    return answer(side, rng.randint(45, 95), round(1.2 * reach, 2), round(0.8 * reach, 2))


class Exchange:
    """Binance's two endpoints, with the candle that is still open, from `series` by coin."""

    def __init__(self, clock, **series):
        self.clock, self.prices = clock, {x: Prices({"1h": own}) for x, own in series.items()}

    def __call__(self, request):
        if request.path.endswith("exchangeInfo"):
            return {"symbols": [self._market(coin) for coin in self.prices]}
        asked = {name: values[0] for name, values in request.query.items()}
        chart = self.prices[asked["symbol"].removesuffix("USDT")].chart(asked["interval"])
        begun = (chart.time * 1000 >= int(asked["startTime"])) & (
            chart.time <= self.clock.now().timestamp()
        )
        page = chart[begun][: int(asked["limit"])]
        rows = zip(page.time.tolist(), page.values.tolist(), strict=True)
        return [[time * 1000, *map(str, values)] for time, values in rows]

    def _market(self, coin):
        return {
            "symbol": f"{coin}USDT",
            "status": "TRADING",
            "baseAsset": coin,
            "quoteAsset": "USDT",
            "filters": [],
        }
