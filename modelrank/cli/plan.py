"""Defines `modelrank plan`, which estimates the days and dollars needed to find the best model."""

from math import isfinite
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.home import find_home, home_ledger
from modelrank.cli.shared import AsJson, say, show, show_json, show_table
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import compact, count, dollars, figure, listed

if TYPE_CHECKING:
    from modelrank.operations.outlook import Milestone, PickOutlook
    from modelrank.operations.plan import Plan

app = typer.Typer()
_LIMITS = {
    "money": "Money is the limit.",
    "markets": "Markets are the limit: every model answers every one that qualifies. "
    "Mirror more of them, or raise panels.horizon_days.",
    "pool": "The size of the pool is the limit: its two most expensive models alone would get at "
    "least twice the markets. Drop a model, or spend more.",
    "panels": "Panels are off, so there can be no pick and no best forecaster. "
    "Set enabled = true under [panels] in modelrank.toml.",
}


@app.command()
def plan(
    edge: Annotated[
        float | None, typer.Option(help="The lead in Brier score to detect.", show_default="0.012")
    ] = None,
    markets_a_day: Annotated[
        float | None,
        typer.Option(help="Assume this many new markets a day, whatever is open."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Estimate the days and dollars until a model is recommended, and until one is proved best."""
    from modelrank.agents.context import Fleet
    from modelrank.fleet.startup import require_models
    from modelrank.operations.plan import make_plan
    from modelrank.router.prices import price_warnings
    from modelrank.router.router import Router
    from modelrank.stats.planning import TYPICAL_EDGE
    from modelrank.strategies.loader import load_mandates

    if edge is not None and not 0.0001 <= edge <= 1:
        raise ModelRankError("--edge must be a gap in Brier score from 0.0001 to 1, such as 0.01.")
    if markets_a_day is not None and not (isfinite(markets_a_day) and 0.01 <= markets_a_day <= 1e6):
        raise ModelRankError("--markets-a-day must be from 0.01 to a million.")
    home = find_home()
    settings = home.settings()
    require_models(settings)
    mandates = load_mandates(home.strategies, settings.strategies).checked()
    with home_ledger() as ledger, ledger.read() as session:
        fleet = Fleet(Router(settings, ledger), mandates)
        found = make_plan(session, fleet, edge or TYPICAL_EDGE, markets_a_day)
    if as_json:
        show_json(found)
        return
    _show_pick(found)
    show()
    _show_models(found)
    for warning in price_warnings(settings):
        show(warning)
    show()
    _show_markets(found, is_given=markets_a_day is not None)
    _show_verdict(found)


def _show_pick(found: "Plan") -> None:
    """Prints when the board is likely to recommend a model, and what delays that."""
    if len(found.models) < 2:
        show("The size of the pool is the limit: a pick and a verdict need two models.")
        return
    if found.panels:
        _show_milestones(found.pick)
    say(_LIMITS[found.limit])
    if found.held_back_by == "panels.budget_share":
        unspent = dollars(found.cap_usd - found.usd_a_day)
        show(f"Raise panels.budget_share: it leaves {unspent} of the daily cap unspent.")
    elif found.held_back_by:
        show(f"Raise {found.held_back_by}: it keeps a model off some panels.")
    if found.unpriced:
        say(f"The pick leaves out {listed(found.unpriced)} until a cost is known.")
    if higher := found.higher_cap:
        why = ", to reach more of those already open" if found.limit == "markets" else ""
        show(f"\nWith a cap of {dollars(higher.cap_usd)} for the next {higher.days} days{why}:")
        _show_milestones(higher)


def _show_milestones(pick: "PickOutlook") -> None:
    from modelrank.stats.planning import TOLERABLE_LOSS

    show(f"A first pick: {_wait(pick.first)}.")
    show(f"Its expected loss of skill under {TOLERABLE_LOSS:g}: {_wait(pick.reliable)}.")


def _wait(milestone: "Milestone | None") -> str:
    if milestone is None:
        return "not in sight"
    if not milestone.days:
        return "already"
    return f"in about {count(milestone.days, 'day')}, for {dollars(milestone.usd)}"


def _show_models(found: "Plan") -> None:
    show_table(
        ("A day", "Wakeups", "Panel markets", "Questions", "Dollars"),
        [
            (
                row.model,
                _amount(row.wakeups_a_day),
                _amount(row.panel_markets_a_day),
                _amount(row.questions_a_day),
                dollars(row.usd_a_day),
            )
            for row in found.models
        ],
    )
    panels = f", of which {dollars(found.panel_usd_a_day)} on panels" if found.panels else ""
    show(f"\nAbout {dollars(found.usd_a_day)} a day{panels}. The cap is {dollars(found.cap_usd)}.")
    if not all(row.cost_is_measured for row in found.models):
        show("Until a model has answered, its cost goes by its price, without reasoning tokens.")


def _show_markets(found: "Plan", *, is_given: bool) -> None:
    if found.share_reached is None:
        show("No open market qualifies for a panel, by its price and its close.")
        return
    markets = f"{_amount(found.markets_a_day)} markets a day qualify for a panel"
    reached = f"{figure(found.share_reached, '.0%')} are forecast before they close"
    if not found.markets_are_supposed:
        show(f"About {markets}, and {reached}.")
        return
    show(f"Supposing that {markets}, {reached}.")
    if not is_given:
        show("No market is open yet. Fetch some with `modelrank markets sync`, which is free.")


def _show_verdict(found: "Plan") -> None:
    """Prints the day by which the board is likely to name a best forecaster."""
    if len(found.models) < 2:
        return
    if found.verdict_day is not None:
        show(
            f"A model that is {found.edge:g} ahead in skill is likely to be named best forecaster "
            f"by about day {found.verdict_day:,} of the panels. That is an estimate."
        )
        if found.days_so_far:
            source = "this record" if found.noise_is_measured else "other models' records"
            show(f"Today is day {found.days_so_far:,}. The noise in scores is taken from {source}.")
    elif found.panels:
        show("No verdict is in sight.")
    if found.value_edge is not None:
        gap = compact(found.value_edge).lstrip("+")
        show(f"By then, a gap of {gap} mana per dollar would show in paper value.")


def _amount(value: float) -> str:
    return figure(value, ",.1f" if 0 < value < 9.95 else ",.0f")
