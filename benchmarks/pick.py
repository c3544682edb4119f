"""How good the pick is, and how often its stated chance comes true: `python -m benchmarks.pick`.

Each run draws six models whose true skills have a standard deviation of 0.007, and whose costs are
40-fold apart. On one market, the difference between two models has a noise of 0.13. Ten markets are
scored a day, and the product's own `choose` reads the record daily, with the variance that the
record shows. There are two worlds: in one, cost says nothing of skill; in the other, each doubling
of the cost adds 0.001, which is just what the user asks for it.

*Loss* is the true best model's skill less the pick's, both net of cost. The pick is *right* where
it is truly a better choice than its runner-up. A reader who *stops* acts on the first day on which
the stated chance reaches 90%. The *useless* model is a seventh, nearly free and 0.05 worse.

Exits 1 if, from 300 markets on, the stated and the true chance are over 5 points apart.
"""

import sys
from dataclasses import dataclass

import numpy as np

from modelrank.config.leaderboard import Leaderboard
from modelrank.stats.choice import LEAST_USD, SHARED_GROUPS, choose, cost_in_skill

RUNS = 4000
SPREAD, NOISE = 0.007, 0.13
USD = np.geomspace(0.005, 0.2, 6)
USELESS_SKILL = -0.05
MARKETS_A_DAY = 10
MARKETS = np.arange(SHARED_GROUPS, 1001, MARKETS_A_DAY)
SHOWN = 50, 100, 300, 1000
SKILL_PER_DOUBLING = Leaderboard().skill_per_doubling
STOP_AT = 0.9


@dataclass(frozen=True)
class DailyPicks:
    """Each array has a row for each of MARKETS, and a column for each run."""

    pick: np.ndarray
    loss: np.ndarray
    stated: np.ndarray
    right: np.ndarray


def true_skills(runs, rng, gain_per_doubling=0.0):
    gain = cost_in_skill(USD, gain_per_doubling)
    return rng.normal(0, SPREAD, (runs, len(USD))) + gain - gain.mean()


def read_daily(skills, usd, rng):
    """`skills` has a row for each run, and a column for each model."""
    runs, models = skills.shape
    net = skills - cost_in_skill(usd, SKILL_PER_DOUBLING)
    each = np.arange(runs)
    sums, squares = np.zeros((2, runs, models, models))
    days = []
    for markets in range(MARKETS_A_DAY, MARKETS[-1] + 1, MARKETS_A_DAY):
        scores = rng.normal(skills, NOISE / np.sqrt(2), (MARKETS_A_DAY, runs, models))
        gaps = scores[..., :, None] - scores[..., None, :]
        sums += gaps.sum(axis=0)
        squares += np.square(gaps).sum(axis=0)
        if markets < SHARED_GROUPS:
            continue
        lead = sums / markets
        variance = (squares / markets - lead**2) / markets
        choice = choose(lead, variance, usd, SKILL_PER_DOUBLING)
        picked = net[each, choice.pick]
        is_right = picked > net[each, choice.runner_up]
        days.append((choice.pick, net.max(axis=1) - picked, choice.chance.min(axis=1), is_right))
    return DailyPicks(*map(np.array, zip(*days, strict=True)))


def report(gain_per_doubling, rng):
    """Prints one world's figures, and returns the widest miss of the chance from 300 markets."""
    skills = true_skills(RUNS, rng, gain_per_doubling)
    read = read_daily(skills, USD, rng)
    with_useless = np.column_stack([skills, np.full(RUNS, USELESS_SKILL)])
    is_useless = read_daily(with_useless, np.append(USD, LEAST_USD), rng).pick == len(USD)
    net = skills - cost_in_skill(USD, SKILL_PER_DOUBLING)
    always = (net.max(axis=1, keepdims=True) - net).mean(axis=0)
    print(f"\nA doubling of the cost adds {gain_per_doubling:g} to skill.")
    print(f"Always the cheapest loses {always[0]:.4f}, and the most expensive {always[-1]:.4f}.")
    print("Markets    Loss  Stated  Right  Useless picked")
    for day in np.searchsorted(MARKETS, SHOWN):
        print(
            f"{MARKETS[day]:7,}  {read.loss[day].mean():.4f}  {read.stated[day].mean():6.0%}  "
            f"{read.right[day].mean():5.0%}  {is_useless[day].mean():14.1%}"
        )
    misses = np.abs(read.stated.mean(axis=1) - read.right.mean(axis=1))[MARKETS >= 300]
    print(f"Over all daily readings from 300 markets, the chance is off by {misses.max():.1%}.")
    for since in (SHARED_GROUPS, 300):
        is_sure = (read.stated >= STOP_AT) & (MARKETS[:, None] >= since)
        stops = np.flatnonzero(is_sure.any(axis=0))
        at = is_sure.argmax(axis=0)[stops], stops
        print(
            f"Reading from {since} markets, {len(stops) / RUNS:.0%} stop: "
            f"stated {read.stated[at].mean():.0%}, right {read.right[at].mean():.0%}, "
            f"loss {read.loss[at].mean():.4f}."
        )
    return misses.max()


def main():
    rng = np.random.default_rng(1)
    return int(max(report(gain, rng) for gain in (0.0, SKILL_PER_DOUBLING)) > 0.05)


if __name__ == "__main__":
    sys.exit(main())
