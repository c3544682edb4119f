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

# Two entrants are compared once they share this many scored groups.
SHARED_GROUPS = 50
# Good models seldom differ in skill by more than this.
USUAL_GAP = 0.02
# A lower cost of a question counts as this, or a free model would be worth any loss of skill.
LEAST_USD = 0.0001


@dataclass(frozen=True)
class Picked:
    """`pick` and `runner_up` are places among the entrants.

    `worth` is the pick's over each entrant, and `chance` is how likely the pick is the better
    choice of the two. Both are infinite at the pick's own place.
    """

    pick: Ints
    runner_up: Ints
    worth: Floats
    chance: Floats


def cost_in_skill(usd: Floats, skill_per_doubling: float) -> Floats:
    """The skill that each cost of a question must buy. Only the differences mean anything."""
    return skill_per_doubling * np.log2(np.maximum(usd, LEAST_USD))


def choose(lead: Floats, variance: Floats, usd: Floats, skill_per_doubling: float) -> Picked:
    """The choice, where `lead[a, b]` is a's lead in skill over b. A tie goes to the earlier one."""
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
