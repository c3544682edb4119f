"""Does the board's 95% mean 95%? Forecasters of known skill and cost, on real markets.

    python -m benchmarks.simulation FORECASTBENCH_FOLDER [--runs 1000] [--only coverage]

Exits 1 if an interval or a verdict misses its target. docs/statistics.md has the results.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.daily_readings import Plays, false_verdicts, markets_until_named, panels, real_bets
from benchmarks.worlds import Forecaster, Population, groups_of, long_shots
from modelrank.feeds.forecastbench import read_forecastbench
from modelrank.leaderboard.standings import Standings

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
# It says the price, but for noise, and so seldom bets.
CAUTIOUS = Forecaster("cautious", 0.0, 0.002, noise=0.2)


def boards(population: Population, markets: int, runs: int, seed: int) -> Iterator[Standings]:
    rng = np.random.default_rng((seed, markets))
    return (population.world(markets, rng) for _ in range(runs))


def coverage(population: Population, markets: int, runs: int, seed: int) -> dict[str, dict]:
    """By figure and model, the share of intervals that hold the truth, "too early" or not."""
    truth, share = population.truth(), population.plays_for(markets) / population.size
    true_rank, hits = {name: n for n, name in enumerate(truth, 1)}, defaultdict(list)
    for board in boards(population, markets, runs, seed):
        for s in board.models:
            for figure in HEADLINES:
                value = getattr(truth[s.model], figure) * (share if figure in SUMS else 1)
                if ends := s.intervals.get(figure):
                    hits[figure, s.model].append(ends.low <= value <= ends.high)
            hits["rank", s.model].append(s.rank_range[0] <= true_rank[s.model] <= s.rank_range[1])
    names = [member.label for member in population.members.values()]
    return {f: {name: np.mean(hits[f, name]) for name in names} for f in (*HEADLINES, "rank")}


def leaders(population: Population, markets: int, runs: int, seed: int) -> tuple[list, list]:
    """Of each run, the model in the top row, and the sole leader or None."""
    found = [(b.models[0].model, b.leader) for b in boards(population, markets, runs, seed)]
    return [first for first, _ in found], [leader for _, leader in found]


def equals(count: int, forecaster: Forecaster) -> list[Forecaster]:
    return [replace(forecaster, name=f"equal-{n}") for n in range(count)]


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


@dataclass(frozen=True)
class Study:
    groups: list
    plays: int
    runs: int
    seed: int

    def population(self, forecasters: list[Forecaster], choose=list) -> Population:
        return Population(choose(self.groups), forecasters, self.plays, self.seed)

    def measures(self, forecasters: list[Forecaster], choose=list) -> dict:
        on_panels = panels(choose(self.groups), forecasters, self.plays, self.seed)
        return {"real bets": real_bets(self.population(forecasters, choose))} | on_panels


def report_coverage(study: Study) -> bool:
    shares = show_coverage(study.population(MIXED), (200, 800, 3200), study.runs, study.seed)
    return COVERAGE[0] <= min(shares) and max(shares) <= COVERAGE[1]


def report_long_shots(study: Study) -> bool:
    """A hard case with no target: most short records hold no upset at all."""
    population = study.population([BOLD, TIMID], long_shots)
    show_coverage(population, (60, 200, 800), study.runs, study.seed)
    return True


def report_ties(study: Study) -> bool:
    print("\nTied models, read daily for a year: runs with ever a leader (ever one above another)")
    shares, (none, _, much) = [], MIXED
    for title, forecasters, choose in (
        ("2 without skill", equals(2, none), list),
        ("2 with much skill", equals(2, much), list),
        ("6 without skill", equals(6, none), list),
        ("a seller of long shots and a cautious model", [BOLD, CAUTIOUS], long_shots),
        ("a seller of long shots and a buyer", [BOLD, TIMID], long_shots),
    ):
        print(title)
        for measure, plays in study.measures(forecasters, choose).items():
            leader, apart = false_verdicts(plays, study.runs, study.seed)
            print(f"  by {measure}: {leader:.1%} ({apart:.1%})")
            shares.append(apart)
    return max(shares) <= FALSE_LEADERS


def report_luck(study: Study) -> bool:
    print(
        "\nFive models over a tenfold range of prices, only the most expensive skilled; 800 markets"
    )
    pool = [Forecaster(f"price-{n}", float(n == 4), 0.001 * 10 ** (n / 4)) for n in range(5)]
    first, named = leaders(study.population(pool), 800, study.runs, study.seed)
    wrong = sum(name not in (None, "price-4") for name in named) / study.runs
    print(f"An unskilled model is in the top row in {1 - first.count('price-4') / study.runs:.1%},")
    print(f"and is declared the sole leader in {wrong:.1%}.")
    return wrong <= FALSE_LEADERS


def report_power(study: Study) -> bool:
    print(f"\nResolved markets until {POWER:.0%} of runs have named the best model")
    best = Forecaster("best", 1.0, 0.002)
    rivals = [Forecaster(f"rival-{n}", x, 0.002) for n, x in enumerate([0, 0.65, 0.5, 0.5, 0])]

    def show(title: str, plays: Plays, most_groups: int) -> int | None:
        needed = markets_until_named(plays, POWER, study.runs, study.seed, most_groups)
        edge = plays.truth[0] - plays.truth[1:].max()
        print(f"  {title}, with an edge of {edge:.3g}: {needed or f'over {most_groups:,} groups'}")
        return needed

    pair = study.measures([best, rivals[0]])
    found = [show(f"much against none by {name}", plays, 2000) for name, plays in pair.items()]
    six = panels(study.groups, [best, *rivals], study.plays, study.seed)["skill"]
    return all([*found, show("the best of six by skill", six, 8000)])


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

    study = Study(groups, given.plays, given.runs, given.seed)
    chosen = [given.only] if given.only else REPORTS
    missed = [name for name in chosen if not REPORTS[name](study)]
    sys.exit(f"Missed the target: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
