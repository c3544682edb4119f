"""Defines the grid's CSV exports. The `calls` export can be read back by `grid score`."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from modelrank.feeds.exporting import Export
from modelrank.grid.calls import OK, SIDE_NAMES, STATUSES
from modelrank.grid.cells import CELLS, moment
from modelrank.grid.rates import Rate
from modelrank.grid.record import GridRecord, GridSelection
from modelrank.grid.report import calibration_report, report
from modelrank.grid.scoring import COLUMNS
from modelrank.grid.settlement import EXITS, ScoredCalls

Row = dict[str, Any]
ROWS_AT_ONCE = 5000


def call_rows(scored: ScoredCalls, now: int) -> Iterator[Row]:
    """Yields a row for each forecast, with as much of its result as is known at `now`."""
    for start in range(0, len(scored), ROWS_AT_ONCE):
        part = scored[np.arange(start, min(start + ROWS_AT_ONCE, len(scored)))]
        columns = part.columns() | {"expiry": part.expiry, "hit": part.hit}
        for values in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield _call_row(scored, dict(zip(columns, values, strict=True)), now)


def _call_row(scored: ScoredCalls, call: Row, now: int) -> Row:
    answered, due = call["status"] == OK, call["expiry"] <= now
    row = {
        "model": scored.models[call["model"]],
        "instrument": scored.instruments[call["instrument"]],
        **CELLS[call["cell"]]._asdict(),
        "slot": moment(call["slot"]),
        "status": STATUSES[call["status"]],
        "cost_usd": call["cost"],
        "entry": call["entry"],
        "settles_at": moment(call["expiry"]),
    }
    if answered:
        row |= {"side": SIDE_NAMES[call["side"]], "confidence": call["confidence"]}
        row |= {"take_profit_pct": call["take_profit"], "stop_loss_pct": call["stop_loss"]}
        row["state"] = ("settled" if call["priced"] else "waiting") if due else "open"
    if due:
        row["final"] = call["final"]
    if due and call["exit"]:
        row |= {name: call[name] for name in ("hit", "exit_price", "profit")}
        row |= {"exit": EXITS[call["exit"]], "exit_time": moment(call["exit_time"])}
    known = {k: v for k, v in row.items() if not (isinstance(v, float) and math.isnan(v))}
    return {name: known.get(name) for name in CALL_COLUMNS}


def _calls(record: GridRecord, selection: GridSelection) -> Iterator[Row]:
    """Returns a row for each selected forecast.

    If the selection is limited to a period, forecasts that are not yet due are left out.
    """
    whole = selection.days is None and selection.epoch is None
    rows = record.asked(selection) if whole else record.chosen(selection)
    return call_rows(record.scored[rows], record.now)


def _spread(values: Row) -> Row:
    """Returns the row with each `Rate` expanded into four columns: value, count, low and high."""
    row = dict(values)
    for name, rate in values.items():
        if isinstance(rate, Rate):
            low, high = rate.interval or (None, None)
            row |= {name: rate.value, f"{name}_n": rate.n, f"{name}_low": low, f"{name}_high": high}
    return row


def _models(record: GridRecord, selection: GridSelection) -> Iterator[Row]:
    found = report(record, selection)
    return (_spread(vars(row) | {"bank": found.banks[row.model]}) for row in found.models)


def _cells(record: GridRecord, selection: GridSelection) -> Iterator[Row]:
    for cell in report(record, selection).cells:
        outlook = vars(cell.outlook) | {"votes": cell.outlook.n} if cell.outlook else {}
        yield _spread(vars(cell) | vars(cell.references) | vars(cell.council) | outlook)


def _buckets(record: GridRecord, selection: GridSelection) -> Iterator[Row]:
    found = calibration_report(record, selection)
    kinds = {"panel": [found.panel], "model": found.models, "instrument": found.instruments}
    for kind, subjects in kinds.items():
        for subject in subjects:
            whose = {"kind": kind, "name": subject.name}
            yield _spread(whose | {"low": 0, "high": 50, "accuracy": subject.below_50})
            yield from (_spread(whose | vars(bucket)) for bucket in subject.buckets)


def _header(names: str) -> str:
    """Expands each column name that ends in ± into the four columns of a rate."""
    return re.sub(r"(\w+)±", r"\1 \1_n \1_low \1_high", names)


_OUTCOME = "status cost_usd state settles_at entry final hit exit exit_time exit_price profit"
CALL_COLUMNS = [*COLUMNS, *_OUTCOME.split()]
_MODELS = """model accuracy± profit bank calibration_gap± brier± spend_usd hits_per_usd±
    took_profit stopped both_touched expired sideways invalid absent waiting"""
_CELLS = """horizon timeframe accuracy± always_long± coin_flip± smart± majority± best_model best±
    spread± settled_days slot votes sentiment mood consensus expected_move conviction disagreement
    smart_consensus"""
EXPORTS: dict[str, Export[GridRecord, GridSelection]] = {
    "calls": Export(" ".join(CALL_COLUMNS), _calls),
    "models": Export(_header(_MODELS), _models),
    "cells": Export(_header(_CELLS), _cells),
    "calibration": Export(_header("kind name low high confidence accuracy±"), _buckets),
}
