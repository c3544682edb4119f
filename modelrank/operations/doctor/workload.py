"""States what wakeups, panels and catch-ups are likely to cost. `plan` gives more detail."""

from functools import partial
from math import ceil

from modelrank.agents.context import Fleet
from modelrank.fleet.catch_up.missed import offers
from modelrank.operations import plan
from modelrank.operations.doctor.check import Advice, Check


def workload_checks(fleet: Fleet) -> list[Check]:
    with fleet.ledger.read() as session:
        found = offers(session, fleet.settings, fleet.clock.now())
    catch_ups = [Check(f"{name}: catch-up", partial(_advise, x)) for name, x in found.items()]
    return [*catch_ups, *_daily_work(fleet)]


def _advise(offer: str) -> str:
    raise Advice(offer)


def _daily_work(fleet: Fleet) -> list[Check]:
    wakeups = sum(plan.scheduled_wakeups(fleet).values())
    if not (wakeups and fleet.settings.pool):
        return [Check("wakeups", lambda: "none calls a model")]
    with fleet.ledger.read() as session:
        costs = plan.wakeup_costs(session, fleet, fleet.settings.wakeup.group_size)
        panels = plan.make_plan(session, fleet) if fleet.settings.panels.enabled else None
    is_measured = costs.measured == costs.usd.keys()
    basis = "as measured so far" if is_measured else "estimated, without reasoning tokens"
    if guessed := plan.unpriced(fleet, costs):
        basis += f"; no price is known for {', '.join(guessed)}"
    found = f"up to {ceil(wakeups):,} a day, at ${costs.mean:.2g} each ({basis})"
    checks = [Check("wakeups", lambda: found, usd_per_day=wakeups * costs.mean)]
    if panels:
        share = f"they may take {fleet.settings.panels.budget_share:.0%} of the day's cap"
        checks.append(Check("panels", lambda: share, usd_per_day=panels.panel_usd_a_day))
    return checks
