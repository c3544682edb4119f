"""Runs the live grid. `tick` is called every minute, and does what is left of the hour's work."""

import time
from collections.abc import Iterator

import numpy as np
from sqlmodel import Session, col, exists, select

from modelrank.config.clock import Clock
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.settings import Settings
from modelrank.feeds.crypto import Crypto
from modelrank.feeds.http import SourceError
from modelrank.grid import cells, epochs, snapshots, store
from modelrank.grid.asking import ask_slot, cells_due, close_unanswered, forecasts_at, grid_panel
from modelrank.grid.candle_files import name_gaps
from modelrank.grid.candles import HIGH, LOW, CandleSeries, Prices
from modelrank.grid.cells import DAY, HOUR, LONGEST_HORIZON, moment, stamp
from modelrank.ledger import health, meta
from modelrank.ledger.tables import Health
from modelrank.ledger.tables.grid import GridQuestion
from modelrank.router.router import Router

# An exchange may still amend a candle in the seconds after it closes.
CLOSING_SECONDS = 5
REFETCH_SECONDS = 900
# Only these timeframes are fetched, and the others are built from them, because exchanges differ on
# when a week or a month begins. Each maps to the longest timeframe that is built from it.
FETCHED = {"1h": "4h", "1d": "1M"}
# Missing candles are requested again for this long, which is somewhat over the longest horizon.
GAPS_RETRIED = 40 * DAY
# If the default exchange blocks us, the ledger keeps the name of its replacement under this key.
STAND_IN = "grid_exchange"


def tick(router: Router) -> None:
    """Fetches candles, asks the models and takes the day's snapshot, if each is still due."""
    settings, rules = router.settings, router.settings.grid
    grid_panel(settings)
    now = _now(router.clock)
    hour = now // HOUR * HOUR
    # This waits for the candle to be final, because a `run --once` that starts on the hour has no
    # next minute in which to try again.
    time.sleep(max(0, hour + CLOSING_SECONDS - now))
    closes = hour + rules.start_within_minutes * 60
    with router.ledger.read() as session:
        behind = _behind(session, router, hour, _now(router.clock) <= closes)
        exchange = exchange_in_use(session, settings)
    if behind:
        _fetch_candles(router, exchange, behind, hour)
    with router.ledger.write() as session:
        source = f"{exchange_in_use(session, settings)} {settings.sources.crypto.quote}"
        in_force = epochs.rules_in_force(settings, rules.instruments, source)
        epochs.note_rules(session, in_force, router.clock.now())
    if _now(router.clock) <= closes:
        _ask(router, hour)
    with router.ledger.write() as session:
        close_unanswered(session, hour if _now(router.clock) > closes else hour - HOUR)
        midnight = hour // DAY * DAY
        begun = session.scalar(select(exists().where(col(GridQuestion.slot) <= midnight)))
    if begun and (_now(router.clock) > closes or hour > midnight):
        snapshots.take(router.ledger, settings, router.clock.now(), [midnight])


def _now(clock: Clock) -> int:
    return int(clock.now().timestamp())


def _behind(session: Session, router: Router, hour: int, hurry: bool) -> list[str]:
    """Returns the instruments that lack their latest candle and should be fetched now.

    Unless `hurry` is set, one that was tried recently is skipped. An instrument that was removed
    from the settings is still fetched until the forecasts on it have fallen due.
    """
    recent = select(GridQuestion.instrument).where(
        GridQuestion.slot >= hour - LONGEST_HORIZON - DAY
    )
    names = dict.fromkeys([*router.settings.grid.instruments, *session.exec(recent.distinct())])

    def wanted(name: str) -> bool:
        latest = {"1h": hour - HOUR, "1d": hour // DAY * DAY - DAY}
        if all(
            start in store.load_series(session, name, x, start).time for x, start in latest.items()
        ):
            return False
        report = session.get(Health, ("source", f"candles {name}"))
        tries = [t.timestamp() for t in (report.ok_at, report.failed_at) if t] if report else []
        return hurry or _now(router.clock) - max(tries, default=0) >= REFETCH_SECONDS

    return list(filter(wanted, names))


def _ask(router: Router, slot: int) -> None:
    """Asks the hour's remaining questions, and raises ModelRankError if no answer was valid."""
    settings, rules = router.settings, router.settings.grid
    with router.ledger.read() as session:
        rows = forecasts_at(session, slot)
        wanted = len(cells_due(rules, slot)) * len(rules.instruments) * len(grid_panel(settings))
        if meta.is_paused(session) or sum(row.status != "asked" for row in rows) >= wanted:
            return
        prices = {name: _recent_prices(session, settings, name, slot) for name in rules.instruments}
    tally = ask_slot(router, prices, slot, live=True)
    if tally.asked:
        log.info("grid slot", slot=stamp(slot), **tally.asked)
    for error, count in tally.errors.most_common(3):
        log.warning(f"The grid has {count} unscored calls at {stamp(slot)}. {error}")
    if tally.asked and not tally.asked["ok"]:
        reason = tally.errors.most_common(1)[0][0]
        raise ModelRankError(f"No model gave a valid answer at {stamp(slot)}. {reason}")


def exchange_in_use(session: Session, settings: Settings) -> str:
    """Returns the name of the exchange to fetch candles from.

    If the settings name none and a fallback once replaced the default, the fallback stays in use,
    so that prices do not switch back and forth between two exchanges.
    """
    source = settings.sources.crypto
    chosen = "exchange" in source.model_fields_set
    return source.exchange if chosen else meta.get(session, STAND_IN) or source.exchange


def _recent_prices(session: Session, settings: Settings, instrument: str, hour: int) -> Prices:
    """Returns the stored candles that are needed to build the instrument's charts at `hour`."""
    since = {timeframe: _oldest_needed(settings, timeframe, hour) for timeframe in FETCHED}
    return Prices({t: store.load_series(session, instrument, t, since[t]) for t in FETCHED})


def _oldest_needed(settings: Settings, timeframe: str, hour: int) -> int:
    """Returns the time of the oldest candle of this timeframe that a chart at `hour` can need."""
    coarsest = FETCHED[timeframe]
    oldest = cells.number(coarsest, hour) - settings.grid.chart_candles
    return max(0, int(cells.opening(coarsest, oldest)))


def _fetch_candles(router: Router, usual: str, instruments: list[str], hour: int) -> None:
    """Fetches and stores each instrument's candles up to `hour`, from the exchange named `usual`.

    Each instrument's result is recorded for `modelrank status`. One that fails does not stop the
    rest.
    """
    with Crypto(router.settings, usual) as exchange:
        for name in instruments:
            try:
                faults = [x for t in FETCHED for x in _fetch(router, exchange, name, t, hour)]
            except SourceError as error:
                faults = [str(error)]
            with router.ledger.write() as session:
                if exchange.exchange != usual:
                    meta.put(session, STAND_IN, exchange.exchange)
                _report(session, name, faults, hour, router.clock)


def _fetch(router: Router, exchange: Crypto, name: str, timeframe: str, hour: int) -> Iterator[str]:
    """Fetches and stores a series' missing candles, and yields a message for each fault."""
    with router.ledger.read() as session:
        stored = store.load_series(session, name, timeframe)
    since = int(stored.end[-1]) if len(stored) else _oldest_needed(router.settings, timeframe, hour)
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
    with router.ledger.write() as session:
        changed = store.add_candles(session, name, series[~np.any([*faulty.values()], axis=0)])
    if changed:
        yield f"the {timeframe} candle of {stamp(changed[0])} has changed; the first one is kept"


def _report(session: Session, name: str, faults: list[str], hour: int, clock: Clock) -> None:
    """Records for `modelrank status` an instrument's newest candle, its gaps and its faults."""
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
