"""Estimates how long it takes to tell two entrants apart.

An *edge* is a true difference between two entrants. A *daily variance* is the variance of their
measured difference after one day's results. A *panel* is every entrant's answer to the same market.
The constants were measured on recorded forecasts of frontier models.
"""

from math import inf, sqrt
from statistics import NormalDist

from modelrank.stats.margins import MIN_GROUPS, Lead

# Frontier models differ in skill by about this much, or less.
TYPICAL_EDGE = 0.012
# From this many scored groups of related markets on, the variance that was measured is a better
# guide than this module's typical values.
OWN_VARIANCE_FROM = 100
# The standard deviation of good models' true skills.
SPREAD_OF_SKILL = 0.007
# The choice of an entrant is reliable once its skill is expected to be within this of the best's.
TOLERABLE_LOSS = 0.002


def skill_variance(rate_a: float, rate_b: float, *, show_price: bool = True) -> float:
    """Returns the variance of two entrants' difference in skill, after one day's results.

    Each rate is the number of markets that an entrant answers in a day, of those put to all
    entrants. `show_price` says whether the entrants see the market's price.
    """
    shared = min(rate_a, rate_b)
    spread = 0.155 if show_price else 0.19
    return spread**2 / shared if shared > 0 else inf


def markets_for_a_reliable_pick(entrants: int, *, show_price: bool = True) -> float:
    """Returns how many markets all entrants must answer before one can be chosen reliably.

    A choice is reliable when it is expected to be within `TOLERABLE_LOSS` of the truly best skill.
    Choosing blindly loses the gap between the best entrant and an average one. Results win back a
    share of that gap, which is the correlation between the measured skills and the true ones.
    """
    # This is Blom's formula for the expected maximum of `entrants` normal draws.
    best = SPREAD_OF_SKILL * NormalDist().inv_cdf((entrants - 0.375) / (entrants + 0.25))
    correlation = 1 - TOLERABLE_LOSS / best
    noise_of_one = skill_variance(1, 1, show_price=show_price) / 2
    return noise_of_one / SPREAD_OF_SKILL**2 / (1 / correlation**2 - 1)


def least_edge(groups: int, *, show_price: bool = True) -> float:
    """Returns the smallest gap in Brier score that this many groups of related markets can detect.

    That is the gap which a single test at the 5% level finds four times in five.
    """
    return 2.8 * sqrt(skill_variance(groups, groups, show_price=show_price))


def value_variance(
    rate_a: float, cost_a: float, rate_b: float, cost_b: float, *, show_price: bool = True
) -> float:
    """Returns the variance of two entrants' gap in profit per dollar, after one day's results.

    Each rate is in markets a day, and each cost is in dollars a market.
    """
    if min(rate_a, rate_b, cost_a, cost_b) <= 0:
        return inf
    spread, correlation = (240.0, 0.5) if show_price else (310.0, 0.6)
    apart = 1 / (rate_a * cost_a**2) + 1 / (rate_b * cost_b**2)
    together = 2 * correlation / (max(rate_a, rate_b) * cost_a * cost_b)
    return spread**2 * (apart - together)


def recorded_variance(lead: Lead | None, days: float) -> float | None:
    """Returns the variance after one day's results, measured from a lead that rests on `days` days.

    Returns None while the lead rests on too few results for its variance to be trusted.
    """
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
    """Returns the days until a true difference of `edge` is found four times in five.

    The result is infinite if it is never found. `variance` is the variance of the difference after
    one day's results, and `delay` is the mean wait in days until a forecast is scored.
    """
    if not edge or groups_a_day <= 0:
        return inf
    factor = {2: 14, 3: 17}.get(max(entrants, 2), 19)
    return delay + max(factor * variance / edge**2, min_groups / groups_a_day)
