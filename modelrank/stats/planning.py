"""About when a record will tell two entrants apart. Every figure here is an estimate.

A *daily variance* is that of the difference between two entrants after one day's rows. The
constants were measured on recorded forecasts of frontier models.
"""

from math import inf, sqrt
from statistics import NormalDist

from modelrank.stats.margins import MIN_GROUPS, Lead

# Frontier models differ in skill by about this much, or less.
TYPICAL_EDGE = 0.012
# From this many groups on, a record's own variance is a better guide than the constants.
OWN_VARIANCE_FROM = 100
# The standard deviation of good models' true skills.
SPREAD_OF_SKILL = 0.007
# A pick is reliable once it is expected to lose less skill than this, against the truly best.
TOLERABLE_LOSS = 0.002


def skill_variance(rate_a: float, rate_b: float, *, show_price: bool = True) -> float:
    """A rate is the panel markets that an entrant answers in a day."""
    shared = min(rate_a, rate_b)
    spread = 0.155 if show_price else 0.19
    return spread**2 / shared if shared > 0 else inf


def markets_for_a_reliable_pick(entrants: int, *, show_price: bool = True) -> float:
    """The shared markets from which the expected loss of the pick is tolerable.

    Choosing blindly loses the gap between the best entrant and an average one. A record wins back
    a share of that gap, which is the correlation between the measured skills and the true ones.
    """
    # Blom's formula for the expected greatest of so many normal draws.
    best = SPREAD_OF_SKILL * NormalDist().inv_cdf((entrants - 0.375) / (entrants + 0.25))
    correlation = 1 - TOLERABLE_LOSS / best
    noise_of_one = skill_variance(1, 1, show_price=show_price) / 2
    return noise_of_one / SPREAD_OF_SKILL**2 / (1 / correlation**2 - 1)


def least_edge(groups: int, *, show_price: bool = True) -> float:
    """The difference in Brier score that one look at these groups finds four times in five."""
    return 2.8 * sqrt(skill_variance(groups, groups, show_price=show_price))


def value_variance(
    rate_a: float, cost_a: float, rate_b: float, cost_b: float, *, show_price: bool = True
) -> float:
    """In mana a dollar. A cost is in dollars a market."""
    if min(rate_a, rate_b, cost_a, cost_b) <= 0:
        return inf
    spread, correlation = (240.0, 0.5) if show_price else (310.0, 0.6)
    apart = 1 / (rate_a * cost_a**2) + 1 / (rate_b * cost_b**2)
    together = 2 * correlation / (max(rate_a, rate_b) * cost_a * cost_b)
    return spread**2 * (apart - together)


def recorded_variance(lead: Lead | None, days: float) -> float | None:
    """From a record that holds `days` days' worth of rows. None while that is too short."""
    return lead.variance * days if lead and lead.groups >= OWN_VARIANCE_FROM else None


def verdict_day(
    edge: float,
    variance: float,
    *,
    entrants: int,
    delay: float,
    groups_a_day: float,
    min_groups: int = MIN_GROUPS,
) -> float:
    """The day by which a true `edge` is found four times in five. Infinite if it never is.

    `variance` is a daily one, and `delay` is the mean wait in days until a row counts.
    """
    if not edge or groups_a_day <= 0:
        return inf
    factor = {2: 14, 3: 17}.get(max(entrants, 2), 19)
    return delay + max(factor * variance / edge**2, min_groups / groups_a_day)
