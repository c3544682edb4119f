"""What the arena will cost, and whether it has what it needs."""

from datetime import timedelta

from modelrank.agents.context import Fleet
from modelrank.arena.events import all_events
from modelrank.arena.predicting import arena_panel
from modelrank.config.settings import Settings
from modelrank.entrants.research_setup import best_setup, set_aside
from modelrank.operations.doctor.check import Advice, Check

AHEAD_DAYS = 30


def arena_checks(fleet: Fleet) -> list[Check]:

    now = fleet.clock.now()
    with fleet.ledger.read() as session:
        coming = [event for event in all_events(session, now) if not event.cancelled]
    if not coming or not fleet.settings.arena.enabled:
        return []
    soon = sum(event.time <= now + timedelta(days=AHEAD_DAYS) for event in coming)
    return [Check("arena", lambda: _weigh(fleet.settings, soon))]


def _weigh(settings: Settings, soon: int) -> str:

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
    if expensive := [name for name, usd in holds.items() if usd > settings.budget.usd_per_day]:
        advice.append(f"One call would not fit budget.usd_per_day: {', '.join(expensive)}.")
    if advice:
        raise Advice(" ".join([found, *advice]))
    return found
