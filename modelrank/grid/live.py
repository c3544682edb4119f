"""Runs the live grid. `tick` is called every minute, and does what is left of the hour's work."""

import time

from sqlmodel import Session, select

from modelrank.config.clock import Clock
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.grid import epochs, snapshots, store
from modelrank.grid.asking import ask_slot, cells_due, close_unanswered, forecasts_at, grid_panel
from modelrank.grid.cells import DAY, HOUR, LONGEST_HORIZON, moment, stamp
from modelrank.grid.market_data import exchange_in_use, fetch_candles, recent_prices
from modelrank.grid.record import load_record
from modelrank.ledger import meta
from modelrank.ledger.tables import Health
from modelrank.ledger.tables.grid import GridQuestion, GridSnapshot
from modelrank.router.router import Router

# An exchange may still amend a candle in the seconds after it closes.
CLOSING_SECONDS = 5
REFETCH_SECONDS = 900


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
    if behind:
        fetch_candles(router.ledger, settings, router.clock, behind, hour)
    with router.ledger.write() as session:
        source = f"{exchange_in_use(session, settings)} {settings.sources.crypto.quote}"
        in_force = epochs.rules_in_force(settings, rules.instruments, source)
        epochs.note_rules(session, in_force, router.clock.now())
    if _now(router.clock) <= closes:
        _ask(router, hour)
    with router.ledger.write() as session:
        close_unanswered(session, hour if _now(router.clock) > closes else hour - HOUR)
    if _now(router.clock) > closes or hour % DAY:
        _snapshot(router, hour // DAY * DAY)


def _now(clock: Clock) -> int:
    return int(clock.now().timestamp())


def _behind(session: Session, router: Router, hour: int, hurry: bool) -> list[str]:
    """Returns the instruments that lack their latest candle and should be fetched now.

    Unless `hurry` is set, one that was tried recently is skipped. An instrument that was removed
    from the settings is still fetched until its calls have expired.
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
    settings, rules = router.settings, router.settings.grid
    with router.ledger.read() as session:
        rows = forecasts_at(session, slot)
        wanted = len(cells_due(rules, slot)) * len(rules.instruments) * len(grid_panel(settings))
        if meta.is_paused(session) or sum(row.status != "asked" for row in rows) >= wanted:
            return
        prices = {name: recent_prices(session, settings, name, slot) for name in rules.instruments}
    tally = ask_slot(router, prices, slot, live=True)
    if tally.asked:
        log.info("grid slot", slot=stamp(slot), **tally.asked)
    for error, count in tally.errors.most_common(3):
        log.warning(f"The grid has {count} unscored calls at {stamp(slot)}. {error}")
    if tally.asked and not tally.asked["ok"]:
        reason = tally.errors.most_common(1)[0][0]
        raise ModelRankError(f"No model gave a valid answer at {stamp(slot)}. {reason}")


def _snapshot(router: Router, midnight: int) -> None:
    with router.ledger.read() as session:
        asked = session.exec(select(GridQuestion.id).where(GridQuestion.slot <= midnight).limit(1))
        taken = session.get(GridSnapshot, moment(midnight).date())
        if taken or asked.first() is None:
            return
        record = load_record(session, router.settings, router.clock.now())
    snapshots.take(router.ledger, record, midnight)
