"""What the strategies' wakeups are likely to cost in a day."""

from datetime import datetime, timedelta
from math import ceil
from statistics import fmean

from modelrank.agents.context import Fleet
from modelrank.config.models import ModelSettings
from modelrank.config.schedule import interval, next_time
from modelrank.entrants import brief
from modelrank.entrants.trial import trial_cost
from modelrank.operations.doctor.check import Check
from modelrank.router import availability, die, prices, spend
from modelrank.strategies.mandate import Mandate

DAY, WEEK = timedelta(days=1), timedelta(days=7)
TOKENS_PER_MARKET = 250


def workload_check(fleet: Fleet) -> Check:
    now = fleet.clock.now()
    driven = [m for m in fleet.mandates.values() if m.front.enabled and not m.front.algorithm]
    if not (driven and fleet.settings.models):
        return Check("wakeups", lambda: "none calls a model")
    wakeups = sum(_per_day(mandate.front.schedule, now) for mandate in driven)
    with fleet.ledger.read() as session:
        rows = availability.pool_rows(session, fleet.settings)
        costs = {row.name: spend.per_answer(row) or trial_cost(session, row.id) for row in rows}
    seen = {name: usd for name, usd in costs.items() if usd is not None}
    unseen = [model for model in fleet.settings.models if model.name not in seen]
    costs = {model.name: _typical(fleet, model, driven) for model in unseen} | seen
    weights = die.weights(costs, fleet.settings.die)
    each = fmean([costs[name] or 0.0 for name in weights], list(weights.values()))
    basis = "estimated, without reasoning tokens" if unseen else "as measured so far"
    if guessed := [m.name for m in unseen if not prices.price_of(m, fleet.settings)]:
        basis += f"; no price is known for {', '.join(guessed)}"
    found = f"up to {ceil(wakeups):,} a day, at ${each:.2g} each ({basis})"
    return Check("wakeups", lambda: found, usd_per_day=wakeups * each)


def _per_day(schedule: str, now: datetime) -> float:
    if every := interval(schedule):
        return DAY / every
    count, time = 0, now
    while (time := next_time(schedule, "", time)) <= now + WEEK:
        count += 1
    return count / WEEK.days


def _typical(fleet: Fleet, model: ModelSettings, mandates: list[Mandate]) -> float | None:
    """A full group, with all the evidence allowed."""
    settings, rules = fleet.settings, fleet.settings.wakeup
    read = fmean(prices.estimate_tokens(brief.INSTRUCTIONS + m.body) for m in mandates)
    read += rules.group_size * TOKENS_PER_MARKET + settings.evidence.max_tokens
    return prices.budget_price(model, settings).of(read, rules.reply_tokens())
