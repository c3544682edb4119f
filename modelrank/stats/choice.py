"""The arithmetic of the pick: the best choice among entrants on the evidence so far.

One entrant's *worth* over another is its lead in skill, discounted where that rests on little, less
the skill that its higher cost would have to buy. The *pick* is the entrant whose least worth over
any other is greatest. leaderboard/method.md states the rule.

The last axis of an array, or the last two, run over the entrants. Any axes before those hold
separate records, so that a simulation judges thousands of them in one call.
"""

from dataclasses import dataclass
from math import erf, sqrt

import numpy as np

from modelrank.stats.scores import Floats, Ints

# Two entrants are compared once both are scored on this many of the same groups of related markets.
SHARED_GROUPS = 50
# Good models seldom differ in skill by more than this.
USUAL_GAP = 0.02
# A cost per question below this many dollars counts as this much. Otherwise a free model would be
# worth any loss of skill.
LEAST_USD = 0.0001


@dataclass(frozen=True)
class Picked:
    """The result of `choose`. `pick` and `runner_up` are indexes into the entrants.

    For each entrant, `worth` holds the chosen one's lead in skill over it, after allowing for noise
    and cost. `chance` holds the probability that the chosen one is the better choice of the two.
    Both are infinite at index `pick`. The runner-up is the entrant against which that probability
    is lowest.
    """

    pick: Ints
    runner_up: Ints
    worth: Floats
    chance: Floats


def cost_in_skill(usd: Floats, skill_per_doubling: float) -> Floats:
    """Converts costs per question into units of skill, at `skill_per_doubling` for each doubling.

    Only differences between the results have a meaning: they are the extra skill that a more
    expensive entrant needs to justify its cost.
    """
    return skill_per_doubling * np.log2(np.maximum(usd, LEAST_USD))


def choose(lead: Floats, variance: Floats, usd: Floats, skill_per_doubling: float) -> Picked:
    """Returns the entrant whose lowest worth over any rival is highest. The first wins a tie.

    `lead[a, b]` is a's lead in skill over b, `variance[a, b]` is the variance of that lead, and
    `usd` is each entrant's cost per question. A worth is the lead, shrunk towards zero where it is
    noisy, less the skill that the difference in cost must buy.
    """
    trust = USUAL_GAP**2 / (USUAL_GAP**2 + variance)
    charge = cost_in_skill(usd, skill_per_doubling)
    worths = trust * lead - (charge[..., :, None] - charge[..., None, :])
    worths = np.where(np.eye(usd.shape[-1], dtype=bool), np.inf, worths)
    pick = worths.min(axis=-1).argmax(axis=-1)

    def of_pick(pairs: Floats) -> Floats:
        return np.take_along_axis(pairs, pick[..., None, None], axis=-2)[..., 0, :]

    worth = of_pick(worths)
    # Without variance, a worth above zero is certain and a worth of zero is an even chance.
    with np.errstate(divide="ignore", invalid="ignore"):
        deviations = np.where(worth == 0, 0.0, worth / np.sqrt(of_pick(trust * variance)))
    chance = np.where(np.isinf(worth), np.inf, _normal_share_below(deviations))
    return Picked(pick, chance.argmin(axis=-1), worth, chance)


@np.vectorize
def _normal_share_below(deviations: float) -> float:
    return (1 + erf(deviations / sqrt(2))) / 2
