"""Estimates the cost of the strategies' work, and of the two other benchmarks.

Those are the *arena*, where models predict scheduled events, and the *grid*, where they predict
crypto charts. It also checks that both have what they need.
"""

from datetime import timedelta
from math import ceil

from modelrank.agents.context import Fleet
from modelrank.arena.events import all_events
from modelrank.arena.predicting import arena_panel
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Settings
from modelrank.entrants.research_setup import best_setup, set_aside
from modelrank.feeds.crypto import Crypto
from modelrank.fleet.catch_up.missed import offers
from modelrank.grid.asking import estimate, questions_per_day
from modelrank.grid.live import exchange_in_use
from modelrank.operations import plan
from modelrank.operations.doctor.check import Advice, Check, advise, raising

AHEAD_DAYS = 30


def workload_checks(fleet: Fleet) -> list[Check]:
    """Returns the checks that state the daily cost of strategies' turns (wakeups) and of putting
    the same markets to every entrant (panels). Others offer to let an entrant answer the panels
    that it missed.
    """
    with fleet.ledger.read() as session:
        found = offers(session, fleet.settings, fleet.clock.now())
    catch_ups = [raising(f"{name}: catch-up", Advice(x)) for name, x in found.items()]
    return [*catch_ups, *_daily_work(fleet)]


def _daily_work(fleet: Fleet) -> list[Check]:
    wakeups = sum(plan.scheduled_wakeups(fleet).values())
    if not (wakeups and fleet.settings.pool):
        return [Check("wakeups", lambda: "none calls a model")]
    with fleet.ledger.read() as session:
        costs = plan.wakeup_costs(session, fleet, fleet.settings.wakeup.group_size)
        panels = plan.make_plan(session, fleet) if fleet.settings.panels.enabled else None
    is_measured = costs.measured == costs.usd.keys()
    basis = "as measured so far" if is_measured else "estimated, without reasoning tokens"
    if costs.unpriced:
        basis += f"; no price is known for {', '.join(costs.unpriced)}"
    found = f"up to {ceil(wakeups):,} a day, at ${costs.mean:.2g} each ({basis})"
    checks = [Check("wakeups", lambda: found, usd_per_day=wakeups * costs.mean)]
    if panels:
        share = f"they may take {fleet.settings.panels.budget_share:.0%} of the day's cap"
        checks.append(Check("panels", lambda: share, usd_per_day=panels.panel_usd_a_day))
    return checks


def arena_checks(fleet: Fleet) -> list[Check]:
    """Returns the check of the arena's cost, or none if the arena is off or has no event ahead."""
    now = fleet.clock.now()
    with fleet.ledger.read() as session:
        coming = [event for event in all_events(session, now) if not event.cancelled]
    if not coming or not fleet.settings.arena.enabled:
        return []
    soon = sum(event.time <= now + timedelta(days=AHEAD_DAYS) for event in coming)
    return [Check("arena", lambda: _arena_cost(fleet.settings, soon))]


def _arena_cost(settings: Settings, soon: int) -> str:
    """States the dollars reserved when the arena's models start to predict one event. `soon` counts
    the events of the next `AHEAD_DAYS` days.
    """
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
    return advise(found, advice)


def grid_checks(fleet: Fleet) -> list[Check]:
    """Returns the checks of the grid, where models predict crypto charts. Its cost is stated even
    while it is off, so that the operator knows the cost before turning it on.
    """
    settings = fleet.settings
    rules = settings.grid
    has_panel = rules.panel or any(model.compete for model in settings.models)
    if not has_panel and not rules.enabled:
        return []
    try:
        likely = estimate(settings, questions_per_day(rules))
    except ModelRankError as error:
        return [raising("grid", error)]
    cost = f"{likely.calls:,.0f} calls and about ${likely.usd:,.2f} a day, not counting reasoning"
    if likely.unpriced:
        cost += f" and guessing at the price of {', '.join(likely.unpriced)}"
    if not rules.enabled:
        return [Check("grid", lambda: f"off; grid.enabled = true would add {cost}")]

    def weigh_cost() -> str:
        advice = list(likely.warnings)
        if likely.usd > settings.budget.usd_per_day:
            advice.append("That is over budget.usd_per_day, which the fleet shares.")
        if advice:
            raise Advice(f"{cost}. {' '.join(advice)}")
        return cost

    return [
        Check("grid", weigh_cost, usd_per_day=likely.usd),
        Check("grid candles", lambda: _try_candles(fleet)),
    ]


def _try_candles(fleet: Fleet) -> str:
    """Checks that the crypto exchange has recent prices for each of the grid's coins."""
    now = fleet.clock.now()
    names = fleet.settings.grid.instruments
    since = now - timedelta(hours=4)
    with fleet.ledger.read() as session:
        name = exchange_in_use(session, fleet.settings)
    with Crypto(fleet.settings, name) as exchange:
        silent = [x for x in names if not exchange.reachable_candles(x, "1h", since, now)]
        if silent:
            raise Advice(f"{exchange.exchange} has no recent candles for {', '.join(silent)}.")
        return f"{exchange.exchange} has recent candles for {', '.join(names)}"
