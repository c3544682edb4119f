"""What the fleet is likely to ask and spend in a day, and when it is likely to have a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlmodel import Session

from modelrank.agents import panel_rates
from modelrank.agents.context import Fleet
from modelrank.config.schedule import interval, next_time
from modelrank.config.settings import Settings
from modelrank.entrants import estimates
from modelrank.entrants.trial import trial_cost
from modelrank.operations.outlook import Outlook, outlook
from modelrank.operations.supply import DAY, Supply, model_driven, read_supply
from modelrank.router import availability, die, spend
from modelrank.stats import planning

WEEK = timedelta(days=7)
Limit = Literal["money", "markets", "pool", "panels"]


@dataclass(frozen=True, kw_only=True)
class ModelPlan:
    """Its questions and dollars are those of its wakeups and its panels together."""

    model: str
    wakeups_a_day: float
    panel_markets_a_day: float
    questions_a_day: float
    usd_a_day: float
    cost_is_measured: bool


@dataclass(frozen=True, kw_only=True)
class Plan(Outlook):
    """What `plan --json` prints. Every figure is an estimate."""

    panels: bool
    markets_a_day: float
    markets_are_supposed: bool
    share_reached: float | None
    """Of the markets that qualify for a panel, those that are forecast before they close."""
    usd_a_day: float
    panel_usd_a_day: float
    cap_usd: float
    edge: float
    limit: Limit
    """What holds the verdict back: "markets" if every model sits on every panel; "pool" with one
    model, or if the two dearest alone would sit on twice as many; "panels" if they are off; else
    "money"."""
    models: list[ModelPlan]


@dataclass(frozen=True)
class WakeupCosts:
    """By model: what a wakeup costs with it, and the share of the rolls that it gets."""

    usd: dict[str, float]
    chances: dict[str, float]
    measured: set[str]

    @property
    def mean(self) -> float:
        return sum(self.usd[name] * chance for name, chance in self.chances.items())


def wakeup_costs(session: Session, fleet: Fleet, markets: float) -> WakeupCosts:
    rows = availability.pool_rows(session, fleet.settings)
    tried = {row.name: trial_cost(session, row.id) for row in rows if not row.measured_calls}
    seen = {name: usd for name, usd in tried.items() if usd is not None}
    seen |= {row.name: spend.per_answer(row) or 0.0 for row in rows if row.measured_calls}
    usd = _likely(fleet, markets) | seen
    weights = die.weights(usd, fleet.settings.die)
    chances = {name: weight / sum(weights.values()) for name, weight in weights.items()}
    return WakeupCosts(usd, chances, set(seen))


def scheduled_wakeups(fleet: Fleet) -> dict[str, float]:
    """In a day, for each strategy that calls a model."""
    now = fleet.clock.now()
    return {x: _per_day(fleet.mandates[x].front.schedule, now) for x in model_driven(fleet)}


def unpriced(fleet: Fleet, costs: WakeupCosts) -> list[str]:
    unseen = [model for model in fleet.settings.pool if model.name not in costs.measured]
    return [model.name for model in unseen if not estimates.is_priced(model, fleet.settings)]


def make_plan(
    session: Session,
    fleet: Fleet,
    edge: float = planning.TYPICAL_EDGE,
    markets_a_day: float | None = None,
) -> Plan:
    settings = fleet.settings
    size = settings.wakeup.group_size
    cap = settings.budget.usd_per_day
    supply = read_supply(session, fleet, markets_a_day)
    wanted = _wakeups_wanted(fleet, supply)
    asked = sum(count * min(size, supply.shares[x].open_markets) for x, count in wanted.items())
    in_a_brief = max(asked / sum(wanted.values()), 1.0) if asked else size
    costs = wakeup_costs(session, fleet, in_a_brief)

    row_costs = _row_costs(session, fleet, supply, wanted, costs.usd)
    rates = dict.fromkeys(row_costs, 0.0)
    if settings.panels.enabled:
        rates = panel_rates.rates(supply.matched_a_day, row_costs, settings)
    # A model that was rolled has answered already.
    seated = {name: rate * (1 - costs.chances[name]) for name, rate in rates.items()}
    panel_usd = sum(seated[name] * row_costs[name] for name in seated)

    needed = sum(wanted.values()) * costs.mean
    afforded = min(1.0, (cap - panel_usd) / needed) if needed else 1.0
    wakeups = sum(wanted.values()) * afforded
    reached = _share_reached(supply, {x: n * afforded * size for x, n in wanted.items()})
    rates = {name: min(rate, supply.markets_a_day * (reached or 0)) for name, rate in rates.items()}
    return Plan(
        **vars(outlook(session, fleet, supply, rates, row_costs, edge)),
        panels=settings.panels.enabled,
        markets_a_day=supply.markets_a_day,
        markets_are_supposed=supply.is_supposed,
        share_reached=reached,
        usd_a_day=wakeups * costs.mean + panel_usd,
        panel_usd_a_day=panel_usd,
        cap_usd=cap,
        edge=edge,
        limit=_limit(settings, supply, rates, row_costs),
        models=[
            ModelPlan(
                model=name,
                wakeups_a_day=wakeups * chance,
                panel_markets_a_day=rates[name],
                questions_a_day=wakeups * chance * in_a_brief + seated[name],
                usd_a_day=wakeups * chance * costs.usd[name] + seated[name] * row_costs[name],
                cost_is_measured=name in costs.measured,
            )
            for name, chance in costs.chances.items()
        ],
    )


def _per_day(schedule: str, now: datetime) -> float:
    if every := interval(schedule):
        return DAY / every
    count = 0
    time = now
    while (time := next_time(schedule, "", time)) <= now + WEEK:
        count += 1
    return count / WEEK.days


def _likely(fleet: Fleet, markets: float) -> dict[str, float]:
    return {
        model.name: panel_rates.likely_cost(fleet.router, fleet.mandates, model, markets)
        for model in fleet.settings.pool
    }


def _wakeups_wanted(fleet: Fleet, supply: Supply) -> dict[str, float]:
    """In a day, for each strategy that has markets: all of its schedule, and any extra ones."""
    scheduled = scheduled_wakeups(fleet)
    size = fleet.settings.wakeup.group_size
    extra = fleet.settings.panels.enabled
    return {
        name: max(scheduled[name], share.markets_a_day / size if extra else 0.0)
        for name, share in supply.shares.items()
    }


def _row_costs(
    session: Session,
    fleet: Fleet,
    supply: Supply,
    wakeups: Mapping[str, float],
    brief_usd: Mapping[str, float],
) -> dict[str, float]:
    """By model, what one market's panel costs it: as measured, or else its share of a brief."""
    settings = fleet.settings
    rows = availability.pool_rows(session, settings)
    by_id = panel_rates.measured_costs(session)
    measured = {row.name: by_id[row.id] for row in rows if row.id in by_id}
    markets = supply.matched_a_day
    reviews = sum(share.markets_a_day for share in supply.shares.values())
    if not reviews:
        return dict.fromkeys(brief_usd, 0.0) | measured
    # Of the strategies that share a market, only the first holds its panel.
    briefs = sum(
        min(wakeups[name], share.groups_a_day * markets / reviews)
        for name, share in supply.shares.items()
    )
    return {name: usd * briefs / markets for name, usd in brief_usd.items()} | measured


def _share_reached(supply: Supply, room: Mapping[str, float]) -> float | None:
    """First reviews come first, so a strategy reaches as many as its wakeups have `room` for."""
    reviews = sum(share.markets_a_day for share in supply.shares.values())
    if not reviews:
        return 0.0 if supply.markets_a_day else None
    made = sum(min(share.markets_a_day, room[name]) for name, share in supply.shares.items())
    return made / reviews * supply.matched_a_day / supply.markets_a_day


def _limit(
    settings: Settings, supply: Supply, rates: Mapping[str, float], costs: Mapping[str, float]
) -> Limit:
    if len(rates) < 2:
        return "pool"
    if not settings.panels.enabled:
        return "panels"
    slowest = min(rates.values())
    if slowest >= supply.matched_a_day * (1 - 1e-9):
        return "markets"
    dearest = dict(sorted(costs.items(), key=lambda item: item[1])[-2:])
    alone = min(panel_rates.rates(supply.matched_a_day, dearest, settings).values())
    return "pool" if len(rates) > 2 and alone >= 2 * slowest > 0 else "money"
