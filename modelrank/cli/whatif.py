"""Defines `modelrank whatif`, which scores a possible ensemble from its members' stored answers."""

from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from modelrank.cli.board import PANEL_HEADINGS, AllTime, Window, panel_cells
from modelrank.cli.shared import AsJson, home_of, now, reading, say, show, show_json, show_table
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import count, fine_skill, give_or_take

app = typer.Typer()


class Combine(StrEnum):
    MEDIAN = "median"
    MEAN = "mean"


@app.command()
def whatif(
    context: typer.Context,
    entrants: Annotated[
        list[str] | None, typer.Argument(help="Its members, by name. Default: all.")
    ] = None,
    combine: Annotated[
        Combine, typer.Option(case_sensitive=False, help="How their probabilities become one.")
    ] = Combine.MEDIAN,
    extremize: Annotated[float, typer.Option(help="Multiplies the log odds.")] = 1.0,
    as_json: AsJson = False,
    all_time: AllTime = False,
    window: Window = None,
) -> None:
    """Score an ensemble from the stored panels, before paying for it."""
    from modelrank.entrants.ensemble import pooled
    from modelrank.leaderboard.what_if import CAUTION, what_if

    if not 0 < extremize <= 10:
        raise ModelRankError("--extremize must be above 0, and at most 10.")
    settings = home_of(context).settings()
    rule = partial(pooled, combine=combine, extremize=extremize)
    with reading(context) as session:
        found = what_if(
            session, settings, now(), entrants or (), rule, window=window, all_time=all_time
        )
    if as_json:
        show_json(found)
        return
    markets = count(found.ensemble.markets, "market")
    say(f"The {combine} of {count(len(found.members), 'entrant')}, on {markets} that all answered.")
    show()
    show_table(PANEL_HEADINGS, map(panel_cells, [found.ensemble, *found.members]))
    show()
    lead = found.lead_over_best
    gap = f"{fine_skill(lead.difference)} {give_or_take(lead.margin, fine_skill)}"
    say(f"Its skill less that of its best member, {found.members[0].model}, is {gap}.")
    if found.caught_up:
        say(f"That rests on {count(found.caught_up, 'caught-up answer')}.")
    if found.ensemble.cost_is_stated:
        say("‡ A service's cost is its own word.")
    say(CAUTION)
