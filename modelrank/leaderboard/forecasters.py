"""Ranks the models by skill, comparing each pair on the questions that both answered."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np

from modelrank.leaderboard.answers import Answers, Score
from modelrank.leaderboard.races import Race, pace_of, race_of
from modelrank.ledger.pool import Member
from modelrank.router import spend
from modelrank.stats.margins import Lead, lead, lead_between
from modelrank.stats.planning import skill_variance
from modelrank.stats.ranks import Ranking, established, rank


@dataclass(frozen=True, kw_only=True)
class PanelFigures:
    """One model's figures over its scored answers to the questions that all entrants were asked.

    `skill` is the price's Brier score less the model's, and `margin` is its margin of error.
    """

    model: str
    model_id: int
    markets: int
    groups: int
    skill: float | None
    margin: float | None
    paper_profit: float
    cost_usd: float | None
    usd_per_market: float | None
    cost_is_stated: bool = False


@dataclass(frozen=True, kw_only=True)
class Forecaster(PanelFigures):
    """A model's row in the ranking by skill, whose figures method.md defines.

    `waiting` is the number of its answers that are not scored, as when their markets are still
    open.
    """

    waiting: int
    rank_range: tuple[int, int]
    on_frontier: bool = False
    at_most_behind: float | None = None


@dataclass(frozen=True)
class Forecasters:
    leader: str | None
    race: Race | None
    models: list[Forecaster]


def figures_of(model: str, model_id: int, rows: Answers, stated: bool = False) -> PanelFigures:
    """Returns a model's figures from `rows`, which must be its own, scored and past their close."""
    found = rows.tally("skill")
    cost = spend.known(float(rows.cost.sum())) if rows else None
    return PanelFigures(
        model=model,
        cost_is_stated=stated,
        model_id=model_id,
        markets=len(rows),
        groups=found.groups if found else 0,
        skill=found.value if found else None,
        margin=lead(found).margin() if found else None,
        paper_profit=float(rows.paper_profit.sum()),
        cost_usd=cost,
        usd_per_market=None if cost is None else cost / len(rows),
    )


def paired_lead(a: Answers, b: Answers, score: Score = "skill") -> Lead | None:
    """Returns `a`'s mean lead over `b` in a score, on the markets that both answered."""
    return lead_between(a.tally(score, a.shared_with(b)), b.tally(score, b.shared_with(a)))


def rank_forecasters(
    answers: Answers,
    members: Mapping[int, Member],
    now: int,
    min_groups: int,
    *,
    show_price: bool = True,
) -> Forecasters:
    """Ranks every model that has a row in `answers` by its skill, best first.

    A model that is scored on fewer than `min_groups` groups of related markets is listed last, and
    may have any rank.
    """
    ids = {members[model_id].label: model_id for model_id in np.unique(answers.model).tolist()}
    asked = {name: answers.of_model(model_id) for name, model_id in ids.items()}
    counted = {name: rows.counted(now) for name, rows in asked.items()}
    groups = {name: len(np.unique(rows.group)) for name, rows in counted.items()}
    compared = established(groups, min_groups)
    ranking = rank(compared, lambda a, b: paired_lead(counted[a], counted[b]), min_groups)
    models = [
        Forecaster(
            **vars(figures_of(name, model_id, counted[name], members[model_id].states_own_cost)),
            waiting=len(asked[name]) - len(counted[name]),
            rank_range=ranking.rank_range(name) if name in compared else (1, len(ids)),
        )
        for name, model_id in ids.items()
    ]
    if not models:
        return Forecasters(None, None, [])
    models.sort(key=partial(_order, ranking))
    paces = {
        name: pace_of(rows.time, rows.due, rows.group, rows.counts(now), now)
        for name, rows in asked.items()
    }
    usual = partial(skill_variance, show_price=show_price)
    return Forecasters(
        leader=ranking.leader,
        race=race_of(ranking, models[0].model, paces, min_groups, usual),
        models=[_for_deploying(row, models, ranking, min_groups) for row in models],
    )


def _order(ranking: Ranking[str], row: Forecaster) -> tuple[bool, float, float, str]:
    """Returns a sort key that goes by a model's smallest lead over any rival.

    The models' own mean skills would mislead, since they may rest on different markets.
    """
    leads = [found.difference for (model, _), found in ranking.leads.items() if model == row.model]
    own = inf if row.skill is None else -row.skill
    return row.model not in ranking.entrants, -min(leads, default=-inf), own, row.model


def _for_deploying(
    row: Forecaster, models: list[Forecaster], ranking: Ranking[str], min_groups: int
) -> Forecaster:
    cost = row.usd_per_market
    if cost is None or row.cost_is_stated:
        return row
    ahead = [
        other.usd_per_market for other in models[: models.index(row)] if not other.cost_is_stated
    ]
    on_frontier = all(other is None or other > cost for other in ahead)
    best = models[0]
    behind = ranking.leads.get((best.model, row.model))
    is_cheaper = best.usd_per_market is not None and cost < best.usd_per_market
    if is_cheaper and behind and behind.groups >= min_groups:
        row = replace(row, at_most_behind=behind.difference + behind.margin())
    return replace(row, on_frontier=on_frontier)
