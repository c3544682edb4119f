"""Works out what an ensemble would have scored and cost, from its members' stored answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from sqlmodel import Session

from modelrank.config.errors import ModelRankError, NotFound
from modelrank.config.settings import Settings
from modelrank.leaderboard.answers import NO_PANELS, Answers, load_panels, scores
from modelrank.leaderboard.board import coverage_of
from modelrank.leaderboard.facts import NO_MODEL, micros
from modelrank.leaderboard.forecasters import PanelFigures, figures_of, paired_lead
from modelrank.leaderboard.versus import Gap, gap_of, model_named
from modelrank.ledger import meta, pool

Combine = Callable[[Sequence[float]], float]
CAUTION = (
    "This is in-sample: the members are chosen after the outcomes are known, so the best of "
    "several tries will look better than it is. Only entering it can tell."
)


@dataclass(frozen=True)
class WhatIf:
    """The figures of an ensemble and its members, on the markets that every member answered.

    `members` has the most skilful first.
    """

    ensemble: PanelFigures
    members: list[PanelFigures]
    lead_over_best: Gap
    caught_up: int  # how many of the members' answers were given later, to a stored question
    in_sample: bool = True


def what_if(
    session: Session,
    settings: Settings,
    now: datetime,
    names: Sequence[str],
    combine: Combine,
    *,
    window: int | None = None,
    all_time: bool = False,
) -> WhatIf:
    """Scores an ensemble of the named entrants, or else of all competitors with a scored answer."""
    panels = load_panels(session, settings.pool)
    if not panels.answers:
        raise NotFound(NO_PANELS)
    known = pool.members(session, settings.pool)
    named = [model_named(known, name) for name in names]
    if len(set(named)) < len(named):
        raise ModelRankError("Name each entrant once: a panel holds one answer from each.")
    coverage = coverage_of(session, known, now, window, all_time=all_time)
    rows = panels.answers_in(coverage.span, named or list(coverage.models), all_time=all_time)
    rows = rows.counted(micros(meta.replay_time(session) or now))
    ids = named or np.unique(rows.model).tolist()
    shared = rows.where(np.bincount(rows.market)[rows.market] == len(ids))
    if not shared:
        raise NotFound("No market that has closed and been decided has an answer from all of them.")
    own = {i: shared.of_model(i) for i in ids}
    members = [figures_of(known[i].label, i, own[i], known[i].states_own_cost) for i in ids]
    members.sort(key=lambda member: -(member.skill or 0))
    together = _as_one(shared, len(ids), combine)
    lead = paired_lead(together, own[members[0].model_id])
    stated = any(member.cost_is_stated for member in members)
    ensemble = figures_of("ensemble", NO_MODEL, together, stated)
    return WhatIf(ensemble, members, gap_of(lead), int(shared.caught_up.sum()))


def _as_one(rows: Answers, size: int, combine: Combine) -> Answers:
    """Combines the `size` rows of each market into the ensemble's one row.

    That row takes its price and time from the member that was asked last.
    """
    by_market = np.lexsort((rows.time, rows.market)).reshape(-1, size)
    last = rows.at(by_market[:, -1])
    answered = [said[~np.isnan(said)].tolist() for said in rows.probability[by_market]]
    # Like a real ensemble, this one answers only if more than half of its members do.
    probability = np.array([combine(said) if 2 * len(said) > size else np.nan for said in answered])
    cost = rows.cost[by_market].sum(axis=1)
    return replace(
        last, probability=probability, cost=cost, **scores(probability, last.price, last.outcome)
    )
