"""Scores a file of recorded calls against candle files, without a ledger or a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from modelrank.config.grid import Scoring
from modelrank.grid.call_files import read_calls
from modelrank.grid.calls import OK
from modelrank.grid.candle_files import read_candles
from modelrank.grid.candles import Prices
from modelrank.grid.cells import stamp
from modelrank.grid.settlement import ScoredCalls, settle
from modelrank.grid.standings import GridStanding, References, references, standings

RATES = ("accuracy", "calibration_gap", "brier", "hits_per_usd")


@dataclass(frozen=True)
class Scores:
    models: list[GridStanding]
    references: References
    remarks: list[str]


def score_files(calls_file: Path, candles: Path, rules: Scoring, now: int) -> Scores:
    calls, remarks = read_calls(calls_file)
    folder = read_candles(candles, calls.instruments, now, beside=calls_file)
    scored = settle(calls, folder.prices, rules)
    remarks += folder.remarks + name_waiting(scored, folder.prices)
    for place, name in enumerate(scored.instruments):
        if name in folder.prices:
            end = folder.prices[name].finest.end[-1]
            if count := (
                scored.traded & (scored.instrument == place) & (scored.expiry == end)
            ).sum():
                remarks.append(
                    f"{name}: {count:,} of the calls settle on the last candle, which ends at "
                    f"{stamp(end)}. Remove its row if it was saved unfinished."
                )
    return Scores(standings(scored), references(scored), remarks)


def name_waiting(scored: ScoredCalls, prices: dict[str, Prices]) -> list[str]:
    """Returns remarks on how many valid answers lack the candles to settle, by instrument."""
    waiting, remarks = scored[(scored.status == OK) & ~scored.priced], []
    for place, own in waiting.split(waiting.instrument):
        name = scored.instruments[place]
        if name not in prices:
            remarks.append(f"{name}: {_wait(len(own))}, since there are no candles for it.")
            continue
        series = prices[name].finest
        beyond = own.expiry > series.end[-1]
        if beyond.any():
            remarks.append(
                f"{name}: {_wait(beyond.sum())} for candles after {stamp(series.end[-1])}."
            )
        if not beyond.all():
            remarks.append(
                f"{name}: {_wait((~beyond).sum())} for missing {series.timeframe} candles. "
                f"The first has the slot {stamp(own.slot[~beyond].min())}."
            )
    return remarks


def _wait(count: int | np.integer) -> str:
    return "1 forecast waits" if count == 1 else f"{count:,} forecasts wait"


def flat(standing: GridStanding) -> dict[str, Any]:
    """Returns a model's standing as a dict for scripts, with each rate as a plain number.

    The rates' intervals are under "intervals", and their counts under "n" and "bucketed".
    """
    rates = {name: getattr(standing, name) for name in RATES}
    return (
        {"model": standing.model, "n": standing.accuracy.n}
        | vars(standing)
        | {name: rate.value for name, rate in rates.items()}
        | {"bucketed": standing.brier.n}
        | {"intervals": {name: rate.interval for name, rate in rates.items()}}
    )
