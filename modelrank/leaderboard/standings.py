"""Ranks the models by *value*: their profit on bets for each dollar spent on the same markets.

A *standing* is one model's row of figures in that ranking.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import log
from typing import Any, cast

import numpy as np

from modelrank.leaderboard import figures
from modelrank.leaderboard.bill import BillFigures
from modelrank.leaderboard.estimates import Estimates
from modelrank.leaderboard.event_answers import EventFigures
from modelrank.leaderboard.facts import Markets, Record, Scored
from modelrank.leaderboard.races import Pace, Race, pace_of, race_of
from modelrank.ledger.pool import Member
from modelrank.router import spend
from modelrank.stats.intervals import Interval
from modelrank.stats.margins import Tally, lead_between, tally
from modelrank.stats.ranks import established, rank
from modelrank.stats.scores import Floats, Ints, brier, log_loss

COIN_BRIER = 0.25


@dataclass(frozen=True, kw_only=True)
class Standing(EventFigures, BillFigures):
    """One model's row in the ranking by profit per dollar. method.md defines each figure.

    `intervals` has no entry for a figure that rests on fewer than two groups of related markets.
    """

    model: str
    model_id: int
    local: bool
    in_pool: bool
    at_list_price: bool
    cost_is_stated: bool = False
    rank_range: tuple[int, int] = (1, 1)
    tied_with: list[str] = field(default_factory=list)
    too_early: bool
    resolved_groups: int
    groups_needed: int
    bets: int
    resolved_bets: int
    calls: int
    holds: int
    invalid_calls: int
    failed_calls: int
    wakeups: int
    failed_wakeups: int
    die_share: float | None
    spend_usd: float | None
    resolved: float
    open_exposure: float
    total: float
    unwind: float
    liquidation: float
    resolved_per_usd: float | None = None
    total_per_usd: float | None = None
    unwind_per_usd: float | None = None
    decided_holdings: int
    win_rate: float | None = None
    favourite_win_rate: float | None = None
    forecasts: int
    brier: float | None = None
    log_loss: float | None = None
    calibrated_brier: float | None = None
    calibrated_log_loss: float | None = None
    market_brier: float | None = None
    market_log_loss: float | None = None
    skill: float | None = None
    calibrated_skill: float | None = None
    intervals: dict[str, Interval]

    @property
    def is_ranked(self) -> bool:
        """Returns whether the model has a profit per dollar whose cost we measured ourselves."""
        return self.resolved_per_usd is not None and not self.cost_is_stated


@dataclass(frozen=True)
class Reference:
    """A forecaster that needs no model, scored on the forecasts of all the board's models."""

    name: str
    forecasts: int = 0
    brier: float | None = None
    log_loss: float | None = None
    skill: float | None = None
    intervals: dict[str, Interval] = field(default_factory=dict)
    choice_brier: float | None = None
    ladder_brier: float | None = None


@dataclass(frozen=True)
class Standings:
    models: list[Standing]
    leader: str | None
    race: Race | None


def rank_models(
    record: Record, markets: Markets, members: Mapping[int, Member], now: int, min_groups: int
) -> Standings:
    """Ranks the models by profit per dollar. `record` must hold only the rows of `members`."""
    group = np.unique(markets.group, return_inverse=True)[1]
    rows: list[Standing] = []
    values: dict[str, Tally | None] = {}
    paces: dict[str, Pace] = {}
    for model_id, member in members.items():
        own = record.of_model(model_id)
        held = figures.holdings(own.bets, markets)
        row = _standing(own, held, markets, model_id, member, len(record.wakeups), min_groups)
        rows.append(row)
        if row.is_ranked:
            values[row.model], paces[row.model] = _value_of(own, held, markets, group, now)
    rows.sort(key=_order)
    ratios = {s.model: s.resolved_per_usd or 0.0 for s in rows if s.is_ranked}
    # A loss per dollar looks smaller the more was spent, so only a model in profit can rank above
    # another.
    in_profit = {name for name, x in values.items() if ratios[name] > 0 and x and x.value > 0}
    groups = {name: found.groups if (found := values[name]) else 0 for name in ratios}
    ranking = rank(
        established(groups, min_groups),
        lambda a, b: lead_between(values[a], values[b]),
        min_groups,
        may_be_above=lambda a, b: a in in_profit and ratios[a] > ratios[b],
    )

    def with_rank(row: Standing) -> Standing:
        if row.model in ranking.entrants:
            tied = ranking.tied_with(row.model)
            return replace(row, rank_range=ranking.rank_range(row.model), tied_with=tied)
        if row.is_ranked:  # too few results to compare, so it could hold any rank
            return replace(row, rank_range=(1, len(ratios)))
        return replace(row, rank_range=(len(ratios) + 1, len(rows)))

    race = race_of(ranking, ranking.entrants[0], paces, min_groups) if ratios else None
    if race and race.groups >= min_groups and race.model not in in_profit:
        race = race.without_wait()
    return Standings(list(map(with_rank, rows)), ranking.leader, race)


def _value_of(
    record: Record, held: figures.Holdings, markets: Markets, group: Ints, now: int
) -> tuple[Tally | None, Pace]:
    """Returns one model's profit per dollar, and how fast its results arrive.

    The first is None until a market that it spent money on has closed and ended YES or NO. `held`
    has the model's holdings by market, and `group` numbers each market's group of related markets,
    from 0.
    """
    size = len(group)
    charges = record.charges
    first_asked = np.full(size, np.iinfo(np.int64).max)
    np.minimum.at(first_asked, charges.market, charges.time)
    np.minimum.at(first_asked, record.bets.market, record.bets.time)
    met = np.flatnonzero(first_asked < np.iinfo(np.int64).max)
    counts = markets.scored[met] & (markets.closes_at[met] <= now)
    rows = met[counts]

    def of_rows(market: Ints, amounts: Floats) -> Floats:
        return np.bincount(market, amounts, size)[rows].astype(float)

    found = tally(
        score=of_rows(held.market, figures.marked(held, markets)["resolved"]),
        size=of_rows(charges.market, charges.call_cost / charges.markets_asked),
        group=group[rows],
        market=rows,
        swing=of_rows(held.market, held.yes - held.no),
        price=of_rows(held.market, held.price),
    )
    due = np.maximum(markets.closes_at[met], markets.decided_at[met])
    return found, pace_of(first_asked[met], due, group[met], counts, now)


def references(record: Record, markets: Markets) -> list[Reference]:
    """Returns the scores of the market's price and of a coin flip, on the record's forecasts.

    A figure that holds by definition, such as a coin's Brier score, has no interval.
    """
    forecasts = record.forecasts
    if not forecasts:
        return [Reference(name) for name in ("market", "coin flip")]
    found = Estimates(stream=0)
    found.add_scores(_scores_of_price, forecasts, markets)
    values = found.values
    intervals = found.intervals()
    count = len(forecasts)
    ends = intervals.get("brier")
    of_coin = {"skill": Interval(ends.low - COIN_BRIER, ends.high - COIN_BRIER)} if ends else {}
    return [
        Reference("market", count, values["brier"], values["log_loss"], 0.0, intervals),
        Reference("coin flip", count, COIN_BRIER, log(2), values["brier"] - COIN_BRIER, of_coin),
    ]


def _scores_of_price(forecasts: Scored, outcome: Floats) -> dict[str, Floats]:
    return {score.__name__: score(forecasts.price, outcome) for score in (brier, log_loss)}


def _order(standing: Standing) -> tuple[bool, float, float, str]:
    ratio = standing.resolved_per_usd
    return not standing.is_ranked, -(ratio or 0.0), -standing.resolved, standing.model


def _standing(
    record: Record,
    held: figures.Holdings,
    markets: Markets,
    model_id: int,
    member: Member,
    all_wakeups: int,
    min_groups: int,
) -> Standing:
    found = Estimates(stream=model_id)
    forecasts = record.forecasts
    usd = spend.known(record.calls.cost.sum()) if record.calls.billed.any() else None
    won_in, won = figures.wins(record.bets, markets)
    found.add_profits(held, markets, usd)
    found.add_shares(won, np.ones(len(won_in)), markets.group[won_in])
    found.add_scores(figures.scores, forecasts, markets)
    groups = _resolved_groups(record, markets)
    # An entrant made of models, such as an ensemble, counts one call for each try at an answer. Its
    # calls to those models are not counted.
    calls = record.calls.where(record.calls.paid_to == record.calls.model)
    return Standing(
        model=member.label,
        model_id=model_id,
        local=member.local,
        cost_is_stated=member.states_own_cost,
        in_pool=member.in_pool,
        too_early=groups < min_groups,
        resolved_groups=groups,
        groups_needed=max(0, min_groups - groups),
        die_share=len(record.wakeups) / all_wakeups if all_wakeups else None,
        spend_usd=usd,
        open_exposure=float(figures.exposure(held, markets).sum()),
        decided_holdings=len(won_in),
        intervals=found.intervals(),
        bets=len(record.bets),
        resolved_bets=int(markets.decided[record.bets.market].sum()),
        forecasts=len(record.forecasts),
        calls=int((~calls.error).sum()),
        holds=int(calls.hold.sum()),
        invalid_calls=int(calls.invalid.sum()),
        failed_calls=int(calls.error.sum()),
        at_list_price=bool(record.calls.at_list_price[record.calls.billed].any()),
        wakeups=len(record.wakeups),
        failed_wakeups=int(record.wakeups.failed.sum()),
        **cast(dict[str, Any], found.values),
    )


def _resolved_groups(record: Record, markets: Markets) -> int:
    met = np.zeros(len(markets.group), bool)
    met[record.bets.market] = met[record.forecasts.market] = True
    return len(np.unique(markets.group[met & markets.decided & ~np.isnan(markets.yes_pays)]))
