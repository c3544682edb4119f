"""Estimates what the fleet will ask and spend in a day, and when it will have a result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain, repeat
from typing import Literal

from sqlmodel import Session

from modelrank.agents import panel_rates
from modelrank.agents.context import Fleet
from modelrank.config.clock import DAY
from modelrank.config.schedule import interval, next_time
from modelrank.config.settings import Settings
from modelrank.entrants import estimates
from modelrank.entrants.trial import trial_cost
from modelrank.leaderboard.answers import Answers
from modelrank.leaderboard.facts import micros
from modelrank.operations.outlook import (
    Outlook,
    PickOutlook,
    Workload,
    outlook,
    panel_records,
    pick_outlook,
)
from modelrank.operations.supply import Share, Supply, model_driven, read_supply
from modelrank.router import availability, die, spend
from modelrank.stats import planning

WEEK = timedelta(days=7)
Limit = Literal["money", "markets", "pool", "panels"]
# `plan` also tries a higher daily budget: this many times the present one, for this many days.
HIGHER_CAP_TIMES, HIGHER_CAP_DAYS = 3, 7


@dataclass(frozen=True)
class HigherCap(PickOutlook):
    """When an entrant could be recommended, if the daily cap were `cap_usd` for `days` days."""

    cap_usd: float
    days: int


@dataclass(frozen=True, kw_only=True)
class ModelPlan:
    """One model's likely day. Its questions and dollars cover both the strategy turns that it is
    drawn for (wakeups), and the markets that are put to all entrants for comparison (panels).
    """

    model: str
    wakeups_a_day: float
    panel_markets_a_day: float
    questions_a_day: float
    usd_a_day: float
    cost_is_measured: bool


@dataclass(frozen=True, kw_only=True)
class Plan(Outlook):
    """What `plan --json` prints. Every figure is an estimate."""

    pick: PickOutlook
    higher_cap: HigherCap | None
    """`pick` under a higher daily cap, or None if neither of its dates would come sooner."""
    held_back_by: str | None
    """The setting that keeps the least-asked model from answering every compared market, if any."""
    unpriced: list[str]
    """Models whose cost is not known, so that their value for money cannot be compared yet."""
    panels: bool
    markets_a_day: float
    markets_are_supposed: bool
    share_reached: float | None
    """Of the markets fit for comparing entrants, the share that is forecast before closing."""
    usd_a_day: float
    panel_usd_a_day: float
    cap_usd: float
    edge: float
    limit: Limit
    """What delays naming the best forecaster. A *panel* puts one market to all entrants.

    It is "markets" if every model already answers every panel, and "panels" if panels are off. It
    is "pool" if there is one model, or so many that the two most expensive would answer twice as
    many panels without the rest. Otherwise it is "money".
    """
    models: list[ModelPlan]


@dataclass(frozen=True)
class WakeupCosts:
    """For each model, what one turn of a strategy costs with it, and its chance of being drawn for
    a turn. `measured` names the models whose cost comes from real calls, and `unpriced` the others
    that have no price.
    """

    usd: dict[str, float]
    chances: dict[str, float]
    measured: set[str]
    unpriced: list[str]

    @property
    def mean(self) -> float:
        return sum(self.usd[name] * chance for name, chance in self.chances.items())


@dataclass(frozen=True)
class _Planner:
    """Estimates a day's work for any daily cap and supply of markets. `row_costs` has each model's
    dollars for one market that is put to all entrants.
    """

    fleet: Fleet
    costs: WakeupCosts
    row_costs: Mapping[str, float]

    def day(self, supply: Supply, cap: float) -> Workload:
        settings, costs = self.fleet.settings, self.costs
        budget = settings.budget.model_copy(update={"usd_per_day": cap})
        settings = settings.model_copy(update={"budget": budget})
        rates = dict.fromkeys(self.row_costs, 0.0)
        if settings.panels.enabled:
            rates = panel_rates.rates(supply.matched_a_day, self.row_costs, settings)
        # The model drawn for the strategy's turn has answered already, so it costs nothing extra.
        seated = {name: rate * (1 - costs.chances[name]) for name, rate in rates.items()}
        panel_usd = sum(seated[name] * self.row_costs[name] for name in seated)

        wanted = _wakeups_wanted(self.fleet, supply)
        needed = sum(wanted.values()) * costs.mean
        afforded = min(1.0, (cap - panel_usd) / needed) if needed else 1.0
        wakeups = sum(wanted.values()) * afforded
        size = settings.wakeup.group_size
        reached = _share_reached(supply, {x: n * afforded * size for x, n in wanted.items()})
        rates = {x: min(rate, supply.markets_a_day * (reached or 0)) for x, rate in rates.items()}
        usd = wakeups * costs.mean + panel_usd
        return Workload(rates, usd, wakeups, seated, panel_usd, reached)

    def pick(self, supply: Supply, records: Mapping[str, Answers], cap: float) -> PickOutlook:
        """Estimates when the leaderboard can recommend an entrant, if the daily cap is `cap` for
        the next HIGHER_CAP_DAYS days and that of the settings afterwards.
        """
        settings = self.fleet.settings
        today = supply if any(records.values()) else _with_all_that_are_open(supply)
        days = chain(
            [self.day(today, cap)],
            repeat(self.day(supply, cap), HIGHER_CAP_DAYS - 1),
            repeat(self.day(supply, settings.budget.usd_per_day)),
        )
        now = micros(self.fleet.clock.now())
        return pick_outlook(days, records, supply, now, show_price=settings.wakeup.show_price)


def wakeup_costs(session: Session, fleet: Fleet, markets: float) -> WakeupCosts:
    """Returns what a strategy's turn on this many markets costs with each model: as measured in its
    past turns, or else in its last trial call, or else as estimated from its price.
    """
    settings = fleet.settings
    rows = availability.pool_rows(session, settings)
    tried = {row.name: trial_cost(session, row.id) for row in rows if not row.measured_calls}
    seen = {name: usd for name, usd in tried.items() if usd is not None}
    seen |= {row.name: spend.per_answer(row) or 0.0 for row in rows if row.measured_calls}
    likely = {
        model.name: panel_rates.likely_cost(fleet.router, fleet.mandates, model, markets)
        for model in settings.pool
    }
    usd = likely | seen
    weights = die.weights(usd, settings.die)
    chances = {name: weight / sum(weights.values()) for name, weight in weights.items()}
    unseen = [model for model in settings.pool if model.name not in seen]
    return WakeupCosts(usd, chances, set(seen), estimates.unpriced(unseen, settings))


def scheduled_wakeups(fleet: Fleet) -> dict[str, float]:
    """Returns the scheduled turns a day of each strategy that calls a model."""
    now = fleet.clock.now()
    return {x: _per_day(fleet.mandates[x].front.schedule, now) for x in model_driven(fleet)}


def make_plan(
    session: Session,
    fleet: Fleet,
    edge: float = planning.TYPICAL_EDGE,
    markets_a_day: float | None = None,
) -> Plan:
    """Returns the plan. `edge` is the gap in Brier score between two models that is to be detected,
    and `markets_a_day` replaces the supply of markets that the ledger suggests.
    """
    settings = fleet.settings
    size = settings.wakeup.group_size
    cap = settings.budget.usd_per_day
    supply = read_supply(session, fleet, markets_a_day)
    wanted = _wakeups_wanted(fleet, supply)
    asked = sum(count * min(size, supply.shares[x].open_markets) for x, count in wanted.items())
    in_a_brief = max(asked / sum(wanted.values()), 1.0) if asked else size
    costs = wakeup_costs(session, fleet, in_a_brief)

    row_costs = _row_costs(session, fleet, supply, wanted, costs.usd)
    planner = _Planner(fleet, costs, row_costs)
    day = planner.day(supply, cap)
    records = panel_records(session, fleet)
    rates, wakeups, seated = day.rates, day.wakeups, day.seated
    pick = planner.pick(supply, records, cap)
    higher = planner.pick(supply, records, HIGHER_CAP_TIMES * cap)
    return Plan(
        **vars(outlook(fleet, records, supply, rates, row_costs, edge)),
        pick=pick,
        higher_cap=_if_sooner(higher, pick, HIGHER_CAP_TIMES * cap),
        held_back_by=_held_back_by(settings, supply, day, row_costs),
        unpriced=costs.unpriced,
        panels=settings.panels.enabled,
        markets_a_day=supply.markets_a_day,
        markets_are_supposed=supply.is_supposed,
        share_reached=day.share_reached,
        usd_a_day=day.usd,
        panel_usd_a_day=day.panel_usd,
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


def _with_all_that_are_open(supply: Supply) -> Supply:
    """Returns the supply on a fleet's first day, when every open market is still new to it."""
    days = 1 + supply.delay
    return replace(
        supply,
        markets_a_day=supply.markets_a_day * days,
        matched_a_day=supply.matched_a_day * days,
        shares={
            name: Share(share.open_markets, share.markets_a_day * days, share.groups_a_day * days)
            for name, share in supply.shares.items()
        },
    )


def _if_sooner(higher: PickOutlook, usual: PickOutlook, cap: float) -> HigherCap | None:
    """Returns the outlook under the higher daily cap if the first recommendation, or a reliable
    one, comes sooner than usual. Otherwise it returns None.
    """
    for new, old in ((higher.first, usual.first), (higher.reliable, usual.reliable)):
        if new and (old is None or new.days < old.days):
            return HigherCap(higher.first, higher.reliable, cap, HIGHER_CAP_DAYS)
    return None


def _held_back_by(
    settings: Settings, supply: Supply, day: Workload, costs: Mapping[str, float]
) -> str | None:
    """Returns the setting that keeps the least-asked model from answering every market on which
    entrants are compared, or None if none does.
    """
    slowest = min(day.rates, key=day.rates.__getitem__)
    if not settings.panels.enabled or day.rates[slowest] >= supply.matched_a_day * (1 - 1e-9):
        return None
    own_cap = settings.competitor_named(slowest).usd_per_day
    spent = day.rates[slowest] * costs[slowest]
    if own_cap is not None and spent >= own_cap * settings.panels.budget_share * (1 - 1e-9):
        return f"usd_per_day of {slowest}"
    # If over a tenth of the daily cap goes unspent, the limit is the comparisons' share of the
    # budget, and not the budget itself.
    has_room = day.usd < 0.9 * settings.budget.usd_per_day and settings.panels.budget_share < 1
    return "panels.budget_share" if has_room else "budget.usd_per_day"


def _per_day(schedule: str, now: datetime) -> float:
    """Returns how many times a day the schedule is due, on average."""
    if every := interval(schedule):
        return DAY / every
    count = 0
    time = now
    while (time := next_time(schedule, "", time)) <= now + WEEK:
        count += 1
    return count / WEEK.days


def _wakeups_wanted(fleet: Fleet, supply: Supply) -> dict[str, float]:
    """Returns the turns a day of each strategy that has markets. That is its scheduled turns or, if
    panels (comparisons of all entrants) are on, as many as its new markets need if that is more.
    """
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
    """Returns each model's dollars for one market that is put to all entrants: as measured, or else
    that market's share of `brief_usd`, the cost of a whole prompt.
    """
    settings = fleet.settings
    rows = availability.pool_rows(session, settings)
    by_id = panel_rates.measured_costs(session)
    measured = {row.name: by_id[row.id] for row in rows if row.id in by_id}
    markets = supply.matched_a_day
    reviews = sum(share.markets_a_day for share in supply.shares.values())
    if not reviews:
        return dict.fromkeys(brief_usd, 0.0) | measured
    # A market that several strategies share is put to all entrants only once, by the first.
    briefs = sum(
        min(wakeups[name], share.groups_a_day * markets / reviews)
        for name, share in supply.shares.items()
    )
    return {name: usd * briefs / markets for name, usd in brief_usd.items()} | measured


def _share_reached(supply: Supply, room: Mapping[str, float]) -> float | None:
    """Returns the share of qualifying markets that get a forecast. `room` has the markets a day
    that each strategy's turns can hold, and new markets take those places first.
    """
    reviews = sum(share.markets_a_day for share in supply.shares.values())
    if not reviews:
        return 0.0 if supply.markets_a_day else None
    made = sum(min(share.markets_a_day, room[name]) for name, share in supply.shares.items())
    return made / reviews * supply.matched_a_day / supply.markets_a_day


def _limit(
    settings: Settings, supply: Supply, rates: Mapping[str, float], costs: Mapping[str, float]
) -> Limit:
    """Returns what delays naming the best forecaster. `Plan.limit` explains the values."""
    if len(rates) < 2:
        return "pool"
    if not settings.panels.enabled:
        return "panels"
    slowest = min(rates.values())
    if slowest >= supply.matched_a_day * (1 - 1e-9):
        return "markets"
    expensive = dict(sorted(costs.items(), key=lambda item: item[1])[-2:])
    alone = min(panel_rates.rates(supply.matched_a_day, expensive, settings).values())
    return "pool" if len(rates) > 2 and alone >= 2 * slowest > 0 else "money"
