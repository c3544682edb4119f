"""Does the board's 95% mean 95%? Forecasters of known skill and cost, on real markets.

    python -m benchmarks.simulation FORECASTBENCH_FOLDER [--runs 1000] [--only coverage]

Exits 1 if an interval or a verdict misses its target. docs/statistics.md has the results.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.worlds import Forecaster, Population, groups_of, long_shots
from modelrank.feeds.forecastbench import read_forecastbench
from modelrank.leaderboard.board import sole_leader
from modelrank.leaderboard.standings import Standing

COVERAGE, FALSE_LEADERS, POWER = (0.93, 0.98), 0.05, 0.8
SUMS = ("resolved", "total", "unwind")
HEADLINES = (*(f"{name}_per_usd" for name in SUMS), *SUMS, "win_rate", "brier", "log_loss", "skill")
MIXED = [
    Forecaster("none", 0.0, 0.002),
    Forecaster("some", 0.5, 0.003),
    Forecaster("much", 1.0, 0.004),
]
BOLD = Forecaster("bold", 0.0, 0.002, boldness=2.0)
TIMID = Forecaster("timid", 0.0, 0.002, boldness=0.6)
LADDER = (200, 280, 400, 560, 800, 1100, 1600, 2200, 3200, 4500, 6400)


def boards(population: Population, markets: int, runs: int, seed: int) -> Iterator[list[Standing]]:
    rng = np.random.default_rng((seed, markets))
    return (population.world(markets, rng) for _ in range(runs))


def coverage(population: Population, markets: int, runs: int, seed: int) -> dict[str, dict]:
    """By figure and model, the share of intervals that hold the truth, "too early" or not."""
    truth, share = population.truth(), population.plays_for(markets) / population.size
    true_rank, hits = {name: n for n, name in enumerate(truth, 1)}, defaultdict(list)
    for board in boards(population, markets, runs, seed):
        for s in board:
            for figure in HEADLINES:
                value = getattr(truth[s.model], figure) * (share if figure in SUMS else 1)
                if ends := s.intervals.get(figure):
                    hits[figure, s.model].append(ends.low <= value <= ends.high)
            hits["rank", s.model].append(s.rank_range[0] <= true_rank[s.model] <= s.rank_range[1])
    names = [member.label for member in population.members.values()]
    return {f: {name: np.mean(hits[f, name]) for name in names} for f in (*HEADLINES, "rank")}


def leaders(population: Population, markets: int, runs: int, seed: int) -> tuple[list, list]:
    """Of each run, the model in the top row, and the sole leader or None."""
    found = [(b[0].model, sole_leader(b)) for b in boards(population, markets, runs, seed)]
    return [first for first, _ in found], [leader for _, leader in found]


def equals(count: int, forecaster: Forecaster) -> list[Forecaster]:
    return [replace(forecaster, name=f"equal-{n}") for n in range(count)]


def detections(population: Population, markets: int, runs: int, seed: int) -> dict[str, float]:
    """How often the model named "edge" is found out, by each of three signs."""
    signs = defaultdict(list)
    for board in boards(population, markets, runs, seed):
        edge = next(s for s in board if s.model == "edge")
        for figure in ("skill", "resolved"):
            signs[f"{figure} above zero"].append(
                not edge.too_early and edge.intervals[figure].low > 0
            )
        signs["sole leader"].append(sole_leader(board) == "edge")
    return {sign: np.mean(seen) for sign, seen in signs.items()}


def markets_needed(population: Population, runs: int, seed: int) -> dict[str, int | None]:
    """For each sign, the first rung of the ladder at which enough runs show it."""
    needed = {}
    for markets in LADDER:
        # A short trial spares the full count on rungs that are plainly too low.
        trial = detections(population, markets, min(runs, 60), seed)
        if any(share > POWER - 0.15 for sign, share in trial.items() if sign not in needed):
            shares = detections(population, markets, runs, seed)
            needed = {sign: markets for sign, share in shares.items() if share >= POWER} | needed
        if len(needed) == len(trial):
            break
    return {sign: needed.get(sign) for sign in trial}


def show_coverage(population: Population, sizes: tuple, runs: int, seed: int) -> list[float]:
    """Returns each figure's coverage at each size, over all the models."""
    found = [coverage(population, markets, runs, seed) for markets in sizes]
    print(f"\nCoverage in %: all models ({', '.join(found[0]['rank'])})")
    print(f"{'resolved markets':18}" + "".join(f"{markets:>28,}" for markets in sizes))
    for figure in found[0]:
        print(f"{figure:18}" + "".join(f"{_cell(at[figure]):>28}" for at in found))
    return [np.mean(list(at[figure].values())) for at in found for figure in HEADLINES]


def _cell(by_model: dict[str, float]) -> str:
    percents = [100 * share for share in by_model.values()]
    return f"{np.mean(percents):.1f} ({', '.join(f'{x:.1f}' for x in percents)})"


def report_coverage(populate, runs: int, seed: int) -> bool:
    shares = show_coverage(populate(MIXED), (200, 800, 3200), runs, seed)
    return COVERAGE[0] <= min(shares) and max(shares) <= COVERAGE[1]


def report_long_shots(populate, runs: int, seed: int) -> bool:
    """A hard case with no target: most short records hold no upset at all."""
    show_coverage(populate([BOLD, TIMID], long_shots), (60, 200, 800), runs, seed)
    return True


def report_ties(populate, runs: int, seed: int) -> bool:
    print("\nRuns with a sole leader when all models are equal")
    shares, (none, _, much) = [], MIXED
    for count, forecaster, choose, sizes in (
        (2, none, list, (200, 800, 3200)),
        (2, much, list, (800,)),
        (2, BOLD, long_shots, (200,)),
        (3, none, list, (800,)),
        (10, none, list, (800,)),
    ):
        population = populate(equals(count, forecaster), choose)
        for markets in sizes:
            shares.append(1 - leaders(population, markets, runs, seed)[1].count(None) / runs)
            print(f"{count} of {forecaster.name}, {markets} markets: {shares[-1]:.1%}")
    return max(shares) <= FALSE_LEADERS


def report_luck(populate, runs: int, seed: int) -> bool:
    print("\nFive models over a tenfold range of prices, only the dearest skilled; 800 markets")
    pool = [Forecaster(f"price-{n}", float(n == 4), 0.001 * 10 ** (n / 4)) for n in range(5)]
    first, named = leaders(populate(pool), 800, runs, seed)
    wrong = sum(name not in (None, "price-4") for name in named) / runs
    print(f"An unskilled model is in the top row in {1 - first.count('price-4') / runs:.1%},")
    print(f"and is declared the sole leader in {wrong:.1%}.")
    return wrong <= FALSE_LEADERS


def report_power(populate, runs: int, seed: int) -> bool:
    print(f"\nResolved markets until an edge is found in {POWER:.0%} of runs, beside one rival")
    population = populate([Forecaster("edge", 1.0, 0.002), Forecaster("rival", 0.0, 0.002)])
    truth = population.truth()
    print(f"The edge: {_worth(truth['edge'])}. Its rival: {_worth(truth['rival'])}.")
    for sign, needed in markets_needed(population, runs, seed).items():
        print(f"  {sign}: {needed or f'over {LADDER[-1]}'}")
    return True


def _worth(s: Standing) -> str:
    return f"skill {s.skill:+.4f}, {s.resolved / s.resolved_bets:+.0f} mana a bet"


REPORTS = {
    "coverage": report_coverage,
    "ties": report_ties,
    "power": report_power,
    "long-shots": report_long_shots,
    "luck": report_luck,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="ForecastBench's data sets")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plays", type=int, default=20, help="of each group, in the population")
    parser.add_argument("--only", choices=REPORTS)
    given = parser.parse_args()
    groups = groups_of(read_forecastbench(given.folder))
    print(f"{sum(map(len, groups)):,} markets in {len(groups):,} groups; {given.runs:,} runs each")

    def populate(forecasters: list[Forecaster], choose=list) -> Population:
        return Population(choose(groups), forecasters, given.plays, given.seed)

    chosen = [given.only] if given.only else REPORTS
    missed = [name for name in chosen if not REPORTS[name](populate, given.runs, given.seed)]
    sys.exit(f"Missed the target: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
