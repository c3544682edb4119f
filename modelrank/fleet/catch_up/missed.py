"""Finds the past questions that an entrant has missed, and what asking them would cost.

They are stored as *briefs*: markets and evidence that were put to all the entrants. A brief
*qualifies* if it is later than the entrant's training, so that the entrant cannot know how its
markets came out. `board` imports this module, so slow imports wait until they are needed.
"""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from sqlalchemy.orm import aliased
from sqlmodel import Session, select

from modelrank.agents.stored_panels import StoredPanel, stored_panels
from modelrank.config.clock import start_of
from modelrank.config.entrants import Competitor, Recipe
from modelrank.config.settings import Settings
from modelrank.display.formats import count, dollars
from modelrank.ledger import clean_dates, exclusions
from modelrank.ledger.pool import records
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer, PanelSeat

# The cost of catching up is estimated from at most this many of the missed prompts, evenly spread
# through the list.
BRIEFS_MEASURED = 50


@dataclass(frozen=True)
class Missed:
    """The past panels that an entrant missed, each with only the markets that it did not answer.

    A panel is one set of markets that was put to all the entrants, to compare them.
    """

    entrant: Competitor
    clean_date: date | None
    qualifying: list[StoredPanel]
    # The panels whose outcomes the entrant may know from its training: those before `clean_date`,
    # or all of them if that date is unknown.
    too_early: list[StoredPanel]


def missed_by(session: Session, entrant: Competitor, now: datetime) -> Missed:
    model_id = next((record.id for record in records(session, [entrant])), None)

    def lacks(table: Any, *same: Any) -> Any:
        return ~select(table.model_id).where(table.model_id == model_id, *same).exists()

    def unanswered(table: Any) -> Any:
        # A reworded market is put to all the entrants again. An answer to the old wording is
        # excluded from the scores, and does not count as an answer to the new one.
        is_of_this_panel = (table.wakeup == PanelAnswer.wakeup) | exclusions.counts(table)
        return lacks(table, table.market == PanelAnswer.market, is_of_this_panel)

    unseated = lacks(PanelSeat, PanelSeat.wakeup == PanelAnswer.wakeup)
    conditions = unanswered(aliased(PanelAnswer)), unanswered(CaughtUpAnswer), unseated
    panels = stored_panels(session, now, *conditions)
    if isinstance(entrant, Recipe) and not (entrant.members and entrant.rules.show_price):
        panels = [panel for panel in panels if panel.is_whole]
    day = clean_dates.clean_date(session, entrant)
    start = start_of(day or date.max)
    qualifying = [panel for panel in panels if panel.time >= start]
    return Missed(entrant, day, qualifying, [panel for panel in panels if panel.time < start])


def likely_usd(
    session: Session, settings: Settings, entrant: Competitor, panels: Sequence[StoredPanel]
) -> float | None:
    """Returns the likely cost of asking the entrant these past questions, or None if unpriced."""
    from modelrank.agents import stored_briefs
    from modelrank.entrants import estimates

    sample = panels[:: len(panels) // BRIEFS_MEASURED + 1]
    briefs = [stored_briefs.load(session, panel.wakeup, settings.wakeup) for panel in sample]
    sizes = [brief.tokens for brief in briefs if brief]
    if not sizes:
        return 0.0
    each = estimates.likely_usd(entrant, settings, *map(fmean, zip(*sizes, strict=True)))
    return None if each is None else each * len(panels)


def offers(
    session: Session,
    settings: Settings,
    now: datetime,
    into: Path | None = None,
    *,
    but: Collection[str] = (),
) -> dict[str, str]:
    """Returns, by entrant, a sentence that offers to ask it the past questions that it missed.

    The sentence gives the command and its cost. `into` is the folder of the ledger, if that is not
    the folder of the settings. `but` names entrants to skip.
    """
    found = {
        x.name: _offer(session, settings, missed_by(session, x, now), into)
        for x in settings.pool
        if x.name not in but
    }
    return {name: offer for name, offer in found.items() if offer}


def _offer(session: Session, settings: Settings, missed: Missed, into: Path | None) -> str | None:
    name, undated = missed.entrant.name, clean_dates.undated(missed.entrant)
    panels = missed.qualifying + (missed.too_early if undated else [])
    if not panels:
        return None
    from modelrank.agents.asking_again import why_it_sees_the_present

    if why_it_sees_the_present(missed.entrant):
        return None
    usd = likely_usd(session, settings, missed.entrant, panels)
    cost = "at an unknown cost" if usd is None else f"for about {dollars(usd)}"
    flags = ["--vouch"] * (name in settings.bot_names) + (["--into", str(into)] if into else [])
    command = f"`{shlex.join(['modelrank', 'catch-up', name, *flags])}`"
    fact = f"{name} has missed {count(len(panels), 'panel brief')}."
    if len(panels) == len(missed.qualifying):
        return f"{fact} {command} asks them now, {cost}."
    dates = f"Give {', '.join(undated)} a `released` or `cutoff` date"
    return (
        f"{fact} {dates}, and {command} asks those that it cannot remember, {cost} if that is all."
    )
