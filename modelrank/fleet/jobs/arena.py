"""The catalyst arena's predictions and actuals, and what `doctor` says about them."""

from datetime import timedelta

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.settings import Settings
from modelrank.fleet.checks import Advice, Check
from modelrank.fleet.jobs import Job

AHEAD_DAYS = 30


def jobs(settings: Settings) -> list[Job]:
    both = [
        Job("arena", "every 1m", _predict, once="after", order=10),
        Job("arena-actuals", "every 3h", _fetch, once="after", order=11),
    ]
    return both if settings.arena.enabled else []


def _predict(fleet: Fleet) -> None:
    from modelrank.arena.predicting import tick

    for report in tick(fleet.router):
        write = log.info if report.status == "ok" else log.warning
        about = {"catalyst": report.event, "model": report.model, "reason": report.reason}
        write(f"arena prediction: {report.status}", **about)


def _fetch(fleet: Fleet) -> None:
    from modelrank.arena.fetching import fetch_actuals

    if faults := fetch_actuals(fleet.ledger, fleet.settings, fleet.clock.now()).faults:
        raise ModelRankError("; ".join(dict.fromkeys(faults)))


def checks(fleet: Fleet) -> list[Check]:
    from modelrank.arena.events import all_events

    now = fleet.clock.now()
    with fleet.ledger.read() as session:
        coming = [event for event in all_events(session, now) if not event.cancelled]
    if not coming or not fleet.settings.arena.enabled:
        return []
    soon = sum(event.time <= now + timedelta(days=AHEAD_DAYS) for event in coming)
    return [Check("arena", lambda: _weigh(fleet.settings, soon))]


def _weigh(settings: Settings, soon: int) -> str:
    from modelrank.arena.setups import arena_panel, best_setup, set_aside

    panel = arena_panel(settings)
    setups = {model.name: best_setup(model, settings) for model in panel}
    holds = {model.name: set_aside(model, setups[model.name], settings) for model in panel}
    found = (
        f"events in the next {AHEAD_DAYS} days: {soon}; the first calls for one set aside "
        f"${sum(holds.values()):,.2f}. `modelrank arena panel` shows each model's setup."
    )
    advice = []
    if blind := [name for name, setup in setups.items() if setup.search == "none"]:
        advice.append(f"Without any search: {', '.join(blind)}.")
    if dear := [name for name, usd in holds.items() if usd > settings.budget.usd_per_day]:
        advice.append(f"One call would not fit budget.usd_per_day: {', '.join(dear)}.")
    if advice:
        raise Advice(" ".join([found, *advice]))
    return found
