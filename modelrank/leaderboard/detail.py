"""Works out what the pages of models and strategies show beyond the board, as JSON values."""

from dataclasses import asdict
from typing import Any

import numpy as np

from modelrank.config.clock import iso
from modelrank.leaderboard import figures
from modelrank.leaderboard.board import Scope, slices_in
from modelrank.leaderboard.facts import NO_MODEL, Bets, Markets, Record, Scored, from_micros
from modelrank.leaderboard.loading import Facts
from modelrank.stats.scores import Floats, Ints, brier

CURVE_POINTS = 200
BINS = 10
Json = dict[str, Any]


def detail_of(scope: Scope) -> Json:
    """Returns a board's further figures, under the keys "models", "strategies" and "slices".

    "models" gives each model's "curve", "reliability" and "strategies", by its id. The outer
    "strategies" sums the board's models, and adds the strategies that use no model. "slices" has
    the skills by subject and by time to the close, and is missing from boards that early releases
    stored.
    """
    facts = scope.facts
    algorithmic = facts.strategies.in_view(all_time=scope.all_time) & facts.strategies.algorithmic
    without_models = facts.record.within(scope.span, algorithmic, [NO_MODEL])
    totals = by_strategy(scope.record, facts) + by_strategy(without_models, facts)
    return {
        "models": {str(i): _model(scope.record.of_model(i), facts) for i in scope.members},
        "strategies": sorted(totals, key=_best_first),
        "slices": asdict(slices_in(scope)),
    }


def _model(record: Record, facts: Facts) -> Json:
    forecasts, markets = record.forecasts, facts.markets
    return {
        "curve": curve(record.bets, markets),
        "reliability": {
            "raw": reliability(forecasts.raw, forecasts, markets),
            "calibrated": reliability(forecasts.calibrated, forecasts, markets),
        },
        "strategies": sorted(by_strategy(record, facts), key=_best_first),
    }


def curve(bets: Bets, markets: Markets) -> list[Json]:
    """Returns the running profit on decided bets over time, from zero to the board's `resolved`."""
    bets = bets.where(markets.decided[bets.market])
    if not bets:
        return []
    held = figures.holdings(bets, markets)
    times, index = np.unique(markets.decided_at[held.market], return_inverse=True)
    running = np.bincount(index, figures.marked(held, markets)["resolved"]).cumsum()
    shown = np.unique(np.linspace(0, len(times) - 1, CURVE_POINTS - 1).round().astype(int))
    points = [
        (min(bets.time.min(), times[0]), 0.0),
        *zip(times[shown], running[shown], strict=True),
    ]
    return [{"time": iso(from_micros(int(t))), "resolved": float(value)} for t, value in points]


def reliability(probability: Floats, forecasts: Scored, markets: Markets) -> list[Json]:
    """Returns the mean forecast, and how often YES followed, for 0–10%, 10–20% and so on.

    A range with no forecast is left out.
    """
    bins = np.minimum((probability * BINS).astype(int), BINS - 1)
    counts, weights = np.bincount(bins), np.bincount(bins, forecasts.weight)
    said = np.bincount(bins, forecasts.weight * probability)
    happened = np.bincount(bins, forecasts.weight * markets.yes_pays[forecasts.market])
    return [
        {
            "low": b / BINS,
            "high": (b + 1) / BINS,
            "forecasts": int(counts[b]),
            "probability": float(said[b] / weights[b]),
            "frequency": float(happened[b] / weights[b]),
        }
        for b in np.flatnonzero(counts).tolist()
    ]


def by_strategy(record: Record, facts: Facts) -> list[Json]:
    """Returns a row of totals for each strategy that has a wakeup, forecast or bet in `record`."""
    sums = _strategy_sums(record, facts.markets, len(facts.strategies.id))
    rows = []
    for index in np.flatnonzero(sums["bets"] + sums["forecasts"] + sums["wakeups"]):
        row = {name: column[index].item() for name, column in sums.items()}
        weight = row.pop("weight")
        means = {name: row[name] / weight if weight else None for name in ("brier", "skill")}
        algorithmic = bool(facts.strategies.algorithmic[index])
        rows.append(
            {"strategy": facts.strategies.id[index], "algorithmic": algorithmic} | row | means
        )
    return rows


def _strategy_sums(record: Record, markets: Markets, count: int) -> dict[str, Any]:
    def add(strategy: Ints, values: Floats) -> Floats:
        return np.bincount(strategy, values, count).astype(float)

    forecasts = record.forecasts
    held = figures.holdings(record.bets, markets, by_strategy=True)
    mana = figures.marked(held, markets) | {"open_exposure": figures.exposure(held, markets)}
    outcome = markets.yes_pays[forecasts.market]
    own, price = brier(forecasts.raw, outcome), brier(forecasts.price, outcome)
    scores = {"weight": np.ones_like(own), "brier": own, "skill": price - own}
    counted = {"wakeups": record.wakeups, "bets": record.bets, "forecasts": forecasts}
    return {
        **{name: np.bincount(rows.strategy, minlength=count) for name, rows in counted.items()},
        **{name: add(held.strategy, values) for name, values in mana.items()},
        **{name: add(forecasts.strategy, forecasts.weight * x) for name, x in scores.items()},
    }


def _best_first(row: Json) -> tuple[float, str]:
    return -row["resolved"], row["strategy"]
