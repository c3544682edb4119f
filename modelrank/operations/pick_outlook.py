"""About when there will be a pick, when it can be relied on, and what each will have cost.

A *panel day* is what the fleet asks and spends in one day. Answers wait until their markets close,
and each day the same share of those that wait is scored. Every figure here is an estimate.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from math import exp

import numpy as np

from modelrank.leaderboard.answers import Answers
from modelrank.leaderboard.verdicts import LONGEST_WAIT_DAYS
from modelrank.operations.supply import Supply
from modelrank.stats import planning
from modelrank.stats.choice import SHARED_GROUPS


@dataclass(frozen=True)
class PanelDay:
    """One day's work. `rates` has each model's panel markets, and `usd` is the fleet's spend."""

    rates: Mapping[str, float]
    usd: float


@dataclass(frozen=True)
class Milestone:
    """The days and dollars still needed to reach a goal. Both are 0 if it has been reached."""

    days: int
    usd: float


@dataclass(frozen=True)
class PickOutlook:
    """When there will be a first pick, and a reliable one. Each is None if it is too far off."""

    first: Milestone | None
    """Two models share enough scored groups for a pick."""
    reliable: Milestone | None
    """Every model is compared, and the pick's expected loss of skill is under 0.002."""


def pick_outlook(
    days: Iterable[PanelDay],
    records: Mapping[str, Answers],
    supply: Supply,
    now: int,
    *,
    show_price: bool,
) -> PickOutlook:
    """Steps through `days`, which begin with today, until enough answers would be scored. `records`
    has each model's panel answers so far.
    """
    if len(records) < 2 or not supply.matched_a_day:
        return PickOutlook(None, None)
    groups_a_market = supply.groups_a_day / supply.matched_a_day
    markets = planning.markets_for_a_reliable_pick(len(records), show_price=show_price)
    enough = max(markets * groups_a_market, SHARED_GROUPS)
    scored_a_day = 1 - exp(-1 / supply.delay) if supply.delay else 1.0
    scored = np.array([_groups(rows.where(rows.counts(now))) for rows in records.values()], float)
    waiting = np.array([_groups(rows.where(rows.due > now)) for rows in records.values()], float)
    first, usd = None, 0.0
    for number, day in enumerate(islice(days, LONGEST_WAIT_DAYS)):
        # Models share one draw, so a pair shares all the panels of the one that has fewer.
        if first is None and np.sort(scored)[-2] >= SHARED_GROUPS:
            first = Milestone(number, usd)
        if scored.min() >= enough:
            return PickOutlook(first, Milestone(number, usd))
        scored += waiting * scored_a_day
        waiting *= 1 - scored_a_day
        waiting += [day.rates[name] * groups_a_market for name in records]
        usd += day.usd
    return PickOutlook(first, None)


def _groups(rows: Answers) -> int:
    return len(np.unique(rows.group))
