"""Makes the *pick*: the entrant to use on the evidence so far, and how sure that choice is.

A *candidate* is an entrant that answered questions put to all entrants, at the time or later. It is
*compared* once its cost is known and it shares enough scored groups of related markets with the
others. `stats.choice` has the arithmetic.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from math import inf

import numpy as np

from modelrank.leaderboard.answers import Answers
from modelrank.leaderboard.forecasters import PanelFigures, figures_of, paired_lead
from modelrank.ledger.pool import Member
from modelrank.stats.choice import SHARED_GROUPS, choose
from modelrank.stats.margins import Lead

Leads = dict[tuple[str, str], Lead]


@dataclass(frozen=True)
class Pick:
    """The entrant to use. `chance` is how likely `model` is a better choice than `runner_up`."""

    model: str
    runner_up: str
    chance: float
    usd_per_market: float
    caught_up_rows: int  # how many of the compared entrants' scored answers were given late
    not_compared: list[str]


@dataclass(frozen=True, kw_only=True)
class PickCandidate(PanelFigures):
    """An entrant's figures on the questions put to all entrants, including those it answered late.

    The last four fields compare the recommended entrant (the pick) with this one: its `lead` in
    skill, that lead's margin, its `worth` after allowing for noise and cost, and the `chance` that
    it is the better choice. They are None for the pick itself, and for an entrant that is not
    compared.
    """

    caught_up_rows: int = 0
    lead: float | None = None
    lead_margin: float | None = None
    worth: float | None = None
    chance: float | None = None


def candidates_in(answers: Answers, members: Mapping[int, Member], now: int) -> list[PickCandidate]:
    """Returns the figures of every entrant that has a row in `answers`, the most skilful first."""
    found = []
    for model_id, asked in answers.by_model().items():
        own, member = asked.counted(now), members[model_id]
        figures = figures_of(member.label, model_id, own, member.states_own_cost)
        found.append(PickCandidate(**vars(figures), caught_up_rows=int(own.caught_up.sum())))
    return sorted(found, key=lambda row: (inf if row.skill is None else -row.skill, row.model))


def pick_among(
    candidates: list[PickCandidate],
    scored: Answers,
    members: Mapping[int, Member],
    skill_per_doubling: float,
) -> tuple[Pick | None, list[PickCandidate]]:
    """Returns the entrant to recommend, or None if no two can be compared, and all the candidates.

    The recommended one is listed first, then its closest rivals.
    """
    leads = _leads(candidates, scored)
    compared = _compared(candidates, leads)
    if not compared:
        return None, candidates
    # `choose` gives a tie to the earlier entrant.
    compared.sort(key=lambda row: (row.usd_per_market, row.model))
    pairs = [[leads.get((a.model, b.model), Lead(0, 0, 0)) for b in compared] for a in compared]
    usd = np.array([row.usd_per_market for row in compared])
    picked = choose(
        np.array([[lead.difference for lead in row] for row in pairs]),
        np.array([[lead.variance for lead in row] for row in pairs]),
        usd,
        skill_per_doubling,
    )
    best, runner_up = compared[picked.pick], compared[picked.runner_up]
    rivals = [
        replace(row, lead=lead.difference, lead_margin=lead.margin(), worth=worth, chance=chance)
        for row, lead, worth, chance in zip(
            compared, pairs[picked.pick], picked.worth.tolist(), picked.chance.tolist(), strict=True
        )
        if row is not best
    ]
    rivals.sort(key=lambda row: row.chance or 0.0)
    names = {row.model for row in compared}
    pick = Pick(
        model=best.model,
        runner_up=runner_up.model,
        chance=float(picked.chance[picked.runner_up]),
        usd_per_market=float(usd[picked.pick]),
        caught_up_rows=sum(row.caught_up_rows for row in compared),
        not_compared=sorted({member.label for member in members.values()} - names),
    )
    return pick, [best, *rivals, *(row for row in candidates if row.model not in names)]


def _leads(candidates: list[PickCandidate], scored: Answers) -> Leads:
    """Returns each entrant's lead in skill over each other, keyed by the two names in both orders.

    A pair needs known costs, and `SHARED_GROUPS` groups of related markets that both answered.
    """
    priced = [row for row in candidates if row.usd_per_market is not None]
    rows = {row.model: scored.of_model(row.model_id) for row in priced}
    leads = {}
    for a, b in combinations(rows, 2):
        lead = paired_lead(rows[a], rows[b])
        if lead and lead.groups >= SHARED_GROUPS:
            leads[a, b], leads[b, a] = lead, lead.reversed()
    return leads


def _compared(candidates: list[PickCandidate], leads: Leads) -> list[PickCandidate]:
    """Returns the candidates that can all be compared with each other.

    Those scored on the most groups of related markets are taken first, and each must share enough
    groups with all that were taken before it. One that shares enough with nobody is passed over.
    Otherwise a newcomer that had answered the most, on markets of its own, would shut out the
    others and leave nobody to recommend.
    """
    has_rival = {name for name, _ in leads}
    admitted: list[PickCandidate] = []
    for row in sorted(candidates, key=lambda row: (-row.groups, row.model)):
        if row.model in has_rival and all((row.model, x.model) in leads for x in admitted):
            admitted.append(row)
    return admitted
