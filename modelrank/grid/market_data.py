"""Fetches candles from the crypto exchange into the ledger, and reports gaps and faults."""

from collections.abc import Iterator

import numpy as np
from sqlmodel import Session

from modelrank.config.clock import Clock
from modelrank.config.settings import Settings
from modelrank.feeds.crypto import Crypto
from modelrank.feeds.http import SourceError
from modelrank.grid import cells, store
from modelrank.grid.candle_files import name_gaps
from modelrank.grid.candles import HIGH, LOW, CandleSeries, Prices
from modelrank.grid.cells import DAY, HOUR, moment, stamp
from modelrank.ledger import health, meta
from modelrank.ledger.database import Ledger

# Only these timeframes are fetched, and the others are built from them, because exchanges differ on
# when a week or a month begins. Each maps to the longest timeframe that is built from it.
FETCHED = {"1h": "4h", "1d": "1M"}
# Missing candles are requested again for this long, which is somewhat over the longest horizon.
GAPS_RETRIED = 40 * DAY
STAND_IN = "grid_exchange"


def exchange_in_use(session: Session, settings: Settings) -> str:
    """Returns the name of the exchange to fetch candles from.

    If the settings name none and a fallback once replaced the default, the fallback stays in use,
    so that prices do not switch back and forth between two exchanges.
    """
    source = settings.sources.crypto
    chosen = "exchange" in source.model_fields_set
    return source.exchange if chosen else meta.get(session, STAND_IN) or source.exchange


def recent_prices(session: Session, settings: Settings, instrument: str, hour: int) -> Prices:
    """Returns the stored candles that are needed to build the instrument's charts at `hour`."""
    since = {timeframe: _oldest_needed(settings, timeframe, hour) for timeframe in FETCHED}
    return Prices({t: store.load_series(session, instrument, t, since[t]) for t in FETCHED})


def _oldest_needed(settings: Settings, timeframe: str, hour: int) -> int:
    coarsest = FETCHED[timeframe]
    oldest = cells.number(coarsest, hour) - settings.grid.chart_candles
    return max(0, int(cells.opening(coarsest, oldest)))


def fetch_candles(
    ledger: Ledger, settings: Settings, clock: Clock, instruments: list[str], hour: int
) -> None:
    """Fetches and stores each instrument's candles up to `hour`.

    Each instrument's result is recorded for `modelrank status`. One that fails does not stop the
    rest.
    """
    with ledger.read() as session:
        usual = exchange_in_use(session, settings)
    with Crypto(settings, usual) as exchange:
        for name in instruments:
            try:
                faults = [
                    x for t in FETCHED for x in _fetch(ledger, settings, exchange, name, t, hour)
                ]
            except SourceError as error:
                faults = [str(error)]
            with ledger.write() as session:
                if exchange.exchange != usual:
                    meta.put(session, STAND_IN, exchange.exchange)
                _report(session, name, faults, hour, clock)


def _fetch(
    ledger: Ledger, settings: Settings, exchange: Crypto, name: str, timeframe: str, hour: int
) -> Iterator[str]:
    """Fetches and stores a series' missing candles, and yields a message for each fault."""
    with ledger.read() as session:
        stored = store.load_series(session, name, timeframe)
    since = int(stored.end[-1]) if len(stored) else _oldest_needed(settings, timeframe, hour)
    since = min([since, *(start for start, _ in stored.gaps() if start > hour - GAPS_RETRIED)])
    found = exchange.reachable_candles(name, timeframe, moment(since), moment(hour))
    rows = [(c.time.timestamp(), c.open, c.high, c.low, c.close, c.volume) for c in found]
    series = CandleSeries.of(timeframe, rows)
    faulty = {
        "has a high below its low": series.values[:, HIGH] < series.values[:, LOW],
        "is off the UTC boundary": ~cells.opens_a_candle(timeframe, series.time),
    }
    for fault, which in faulty.items():
        if which.any():
            when = stamp(series.time[which][0])
            yield f"the {timeframe} candle of {when} {fault}, and is left out"
    with ledger.write() as session:
        changed = store.add_candles(session, name, series[~np.any([*faulty.values()], axis=0)])
    if changed:
        yield f"the {timeframe} candle of {stamp(changed[0])} has changed; the first one is kept"


def _report(session: Session, name: str, faults: list[str], hour: int, clock: Clock) -> None:
    series = store.load_series(session, name, "1h")
    newest = int(series.end[-1]) if len(series) else None
    if newest is None:
        faults.append("there are no candles")
    elif newest < hour:
        faults.append(
            f"the newest candle closed at {stamp(newest)}, {(hour - newest) // HOUR} h ago"
        )
    gaps = name_gaps(name, series[series.time > hour - GAPS_RETRIED])
    detail = {"newest_candle": newest and stamp(newest), "gaps": gaps}
    error = "; ".join(faults) or None
    health.report(session, "source", f"candles {name}", clock.now(), error=error, detail=detail)
