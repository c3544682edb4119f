"""Scores a CSV file of price forecasts against candle files, without a ledger or a model.

A model's invalid answer is kept as invalid, and reported in a remark. A row that is itself faulty,
such as one with an unreadable time, causes the file to be refused.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from modelrank.config.files import refuse
from modelrank.config.grid import Scoring, instrument_name
from modelrank.feeds.columns import Columns, Parsed, read_columns
from modelrank.feeds.parsing import case_twins
from modelrank.grid.calls import (
    ABSENT,
    DISTANCE_RULE,
    INVALID,
    OK,
    SIDES,
    Flags,
    GridCalls,
    is_distance,
)
from modelrank.grid.candle_files import read_candles
from modelrank.grid.cells import CELL_LIST, CELLS, HORIZONS, TIMEFRAMES, span_number, stamp
from modelrank.grid.settlement import name_waiting, settle
from modelrank.grid.standings import GridStanding, References, references, standings
from modelrank.stats.scores import Floats, Ints

COLUMNS = (
    *("model", "instrument", "horizon", "timeframe", "slot"),
    *("side", "confidence", "take_profit_pct", "stop_loss_pct"),
)
MAX_NAMES = 1000
INVALID_NAMED = 10
# Each fault is a mask of the rows that have it, and a function that describes it for one row.
Faults = list[tuple[Flags, Callable[[int], str]]]
RATES = ("accuracy", "calibration_gap", "brier", "hits_per_usd")


@dataclass(frozen=True)
class Scores:
    models: list[GridStanding]
    references: References
    remarks: list[str]


def score_files(calls_file: Path, candles: Path, rules: Scoring, now: int) -> Scores:
    calls, remarks = _read_calls(calls_file)
    folder = read_candles(candles, calls.instruments, now, beside=calls_file)
    scored = settle(calls, folder.prices, rules)
    remarks += folder.remarks + name_waiting(scored, folder.prices)
    for place, name in enumerate(scored.instruments):
        if name in folder.prices:
            end = folder.prices[name].finest.end[-1]
            on_last = scored.traded & (scored.instrument == place) & (scored.expiry == end)
            if count := on_last.sum():
                remarks.append(
                    f"{name}: {count:,} of the calls settle on the last candle, which ends at "
                    f"{stamp(end)}. Remove its row if it was saved unfinished."
                )
    return Scores(standings(scored), references(scored), remarks)


def flat(standing: GridStanding) -> dict[str, Any]:
    """Returns a model's results as a dict for scripts, with each rate as a plain number.

    The rates' intervals are under "intervals". "n" counts the forecasts behind the accuracy, and
    "bucketed" those behind the Brier score, which have a confidence of 50 or more.
    """
    rates = {name: getattr(standing, name) for name in RATES}
    return (
        {"model": standing.model, "n": standing.accuracy.n}
        | vars(standing)
        | {name: rate.value for name, rate in rates.items()}
        | {"bucketed": standing.brier.n}
        | {"intervals": {name: rate.interval for name, rate in rates.items()}}
    )


def _read_calls(path: Path) -> tuple[GridCalls, list[str]]:
    """Returns the file's forecasts, and remarks for the user, such as on unscored answers."""
    table = read_columns(path, COLUMNS, ("cost_usd", "status"))
    models, model = _names(table, "model", str)
    instruments, instrument = _names(table, "instrument", instrument_name)
    cell, slot = _cells(table), table.need(table.seconds("slot"))
    table.check()
    if not len(slot):
        raise refuse(path, table.header_line, "there are no calls under this header.")
    side, numbers, faults = _answers(table)
    status = np.where(np.any([bad for bad, _ in faults], axis=0), INVALID, OK)
    if "status" in table.texts:
        absent = table.read("status", lambda text: text.lower() == "absent").values
        status[absent > 0] = ABSENT
    cost = table.numbers("cost_usd").values if "cost_usd" in table.texts else slot * np.nan
    calls = GridCalls(
        models, instruments, model, instrument, cell, slot, status, side, *numbers, cost
    )
    remarks = _name_invalid(table, status == INVALID, faults) + case_twins("models", models)
    if 0 < calls.confidence[status == OK].max(initial=0) <= 1:
        remarks.append(f"{path}: no confidence is above 1. It is read as 0 to 100, not 0 to 1.")
    return _without_repeats(table, calls, remarks), remarks


def _names(table: Columns, column: str, tidy: Callable[[str], str]) -> tuple[tuple[str, ...], Ints]:
    """Returns the distinct names in a column, and each row's index among those names."""
    names: dict[str, int] = {}
    places = table.need(table.read(column, lambda text: names.setdefault(tidy(text), len(names))))
    if len(names) > MAX_NAMES:
        raise refuse(table.path, None, f"names over the limit of {MAX_NAMES:,} {column}s.")
    return tuple(names), places


def _cells(table: Columns) -> Ints:
    places = np.full((len(HORIZONS), len(TIMEFRAMES)), -1)
    for place, cell in enumerate(CELLS):
        places[span_number(cell.horizon), span_number(cell.timeframe)] = place
    horizon, timeframe = table.read("horizon", span_number), table.read("timeframe", span_number)
    found: Ints = places[table.need(horizon), table.need(timeframe)]
    table.complain(
        (found < 0) & ~horizon.bad & ~timeframe.bad,
        lambda row: (
            f"{table.text('horizon', row)} on {table.text('timeframe', row)} is not a cell. "
            f"The cells are {CELL_LIST}."
        ),
    )
    return found


def _side(text: str) -> int:
    if text.lower() not in SIDES:
        raise ValueError(f'"{text:.40}" is not long, short or sideways.')
    return SIDES[text.lower()]


def _answers(table: Columns) -> tuple[Ints, tuple[Floats, Floats, Floats], Faults]:
    """Returns the sides; the confidences, targets and stops; and what makes an answer invalid."""
    side = table.read("side", _side)
    confidence, target, stop = (_percents(table, name) for name in COLUMNS[-3:])
    trades, stated = side.values != 0, confidence.values
    faults: Faults = [
        (side.bad, side.why),
        (confidence.bad, confidence.why),
        ((stated < 0) | (stated > 100), lambda _: "confidence is not from 0 to 100."),
        (
            trades & ~is_distance(target.values),
            lambda _: f"take_profit_pct is not {DISTANCE_RULE}.",
        ),
        (trades & ~is_distance(stop.values), lambda _: f"stop_loss_pct is not {DISTANCE_RULE}."),
    ]
    distances = np.where(trades, target.values, np.nan), np.where(trades, stop.values, np.nan)
    return side.values, (stated, *distances), faults


def _percents(table: Columns, column: str) -> Parsed:
    """Reads a column of percents, and reports an ambiguous number as an error in the file.

    A number such as "1,500" is a fault of how the file was saved, so it must not count as a model's
    invalid answer.
    """
    parsed = table.numbers(column, "%")
    unclear = np.zeros(len(parsed.bad), bool)
    if any("," in text for text in table.texts[column]):
        rows = np.flatnonzero(parsed.bad)
        unclear[rows] = ["is ambiguous" in parsed.why(row) for row in rows.tolist()]
    table.complain(unclear, parsed.why)
    return parsed


def _name_invalid(table: Columns, invalid: Flags, faults: Faults) -> list[str]:
    rows, remarks = np.flatnonzero(invalid).tolist(), []
    for row in rows[:INVALID_NAMED]:
        why = next(why(row) for bad, why in faults if bad[row])
        remarks.append(f"{table.path}:{table.lines[row]}: invalid answer, not scored: {why}")
    if len(rows) > INVALID_NAMED:
        remarks.append(f"{table.path}: {len(rows) - INVALID_NAMED:,} more invalid answers.")
    return remarks


def _without_repeats(table: Columns, calls: GridCalls, remarks: list[str]) -> GridCalls:
    identity = calls.question * len(calls.models) + calls.model
    _, first, place = np.unique(identity, return_index=True, return_inverse=True)
    if len(first) < len(calls):
        answers = calls.status, calls.side, calls.confidence, calls.take_profit, calls.stop_loss
        table.complain(
            np.any([np.abs(column - column[first[place]]) > 0 for column in answers], axis=0),
            lambda row: (
                f"line {table.lines[first[place[row]]]} has another answer from this model for "
                "the same instrument, cell and slot. Remove one."
            ),
        )
        remarks.append(f"{table.path}: {len(calls) - len(first):,} repeated rows count once.")
        calls = calls[np.sort(first)]
    table.check()
    return calls
