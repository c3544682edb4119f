"""The random choice of which entrant answers. It favours cheap ones, and never sees profit."""

import random
from collections.abc import Mapping
from statistics import geometric_mean
from typing import NamedTuple

from modelrank.config.models import Die


def weights(usd_per_call: Mapping[str, float | None], rules: Die) -> dict[str, float]:
    """Returns each entrant's weight: the target cost over its own, held within bounds.

    An entrant whose cost is not measured yet has a weight of 1.
    """
    paid = [cost for cost in usd_per_call.values() if cost]
    target = rules.target_usd_per_call or (geometric_mean(paid) if paid else 1.0)

    def weight(cost: float | None) -> float:
        if cost is None:
            return 1.0
        if cost == 0:
            return rules.max_weight
        return min(max(target / cost, rules.min_weight), rules.max_weight)

    return {name: weight(cost) for name, cost in sorted(usd_per_call.items())}


def roll(seed: int, wakeup: str) -> float:
    """Returns a random number in [0, 1), the same every time for this seed and this id."""
    return random.Random(f"{seed}:{wakeup}").random()


def pick(weights: Mapping[str, float], rolled: float) -> str:
    """Lays the weights end to end in order of name, and returns the name where the roll falls."""
    left = rolled * sum(weights.values())
    for name in sorted(weights):
        left -= weights[name]
        if left < 0:
            return name
    return max(weights)


class Face(NamedTuple):
    """One entrant's stretch of the range 0 to 1. A roll from `start` up to `end` picks it."""

    name: str
    weight: float
    start: float
    end: float
    share: float


def faces(weights: Mapping[str, float]) -> list[Face]:
    """Returns each entrant's stretch of the range 0 to 1, in the order that `pick` uses."""
    before, total = 0.0, sum(weights.values())
    found = []
    for name, weight in sorted(weights.items()):
        found.append(Face(name, weight, before / total, (before + weight) / total, weight / total))
        before += weight
    return found
