"""Builds the grid's reports, which the terminal, the API, the pages and the snapshots all show."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from modelrank.config.grid import Scoring
from modelrank.grid.calibration import GridCalibration, calibrate
from modelrank.grid.calls import OK
from modelrank.grid.cells import CELLS, moment
from modelrank.grid.outlook import Council, GridOutlook, OutlookReading, council
from modelrank.grid.rates import Rate
from modelrank.grid.record import GridRecord, GridSelection
from modelrank.grid.settlement import ScoredCalls, name_waiting
from modelrank.grid.standings import GridStanding, References, accuracy, references, standings

CURVE_POINTS = 400


@dataclass(frozen=True)
class CellReport:
    """The figures of one cell, which is one forecast horizon on one kind of chart.

    `outlook` sums up the models' latest forecasts on the report's instrument. If the report names
    none, it covers them all, and only then is `by_instrument` filled.
    """

    horizon: str
    timeframe: str
    outlook: OutlookReading | None
    by_instrument: dict[str, OutlookReading | None]
    accuracy: Rate
    references: References
    council: Council


@dataclass(frozen=True)
class GridReport:
    """The grid's figures for the forecasts that fell due from `start` to `end`.

    If `by_slot`, it covers those that were asked in that time instead. `banks` holds each model's
    play money over all instruments, and over all time or the whole of the chosen `epoch`, which is
    a period under one set of rules.
    """

    start: datetime | None
    end: datetime
    replay: bool
    instrument: str | None
    instruments: list[str]
    epoch: int | None
    rules: Scoring
    accuracy: Rate
    references: References
    models: list[GridStanding]
    banks: dict[str, float]
    cells: list[CellReport]
    open_forecasts: int
    waiting: list[str]
    by_slot: bool = False


@dataclass(frozen=True)
class CalibrationReport:
    panel: GridCalibration
    models: list[GridCalibration]
    instruments: list[GridCalibration]


@dataclass(frozen=True)
class ProfitCurve:
    """A model's running profit, at no more than a few hundred settlement times."""

    model: str
    times: list[datetime]
    profit: list[float]


def report(record: GridRecord, selection: GridSelection) -> GridReport:
    everything, (first, last) = record.scored, record.span(selection)
    calls, place = everything[record.chosen(selection)], record.place_of(selection.instrument)
    due = everything.expiry <= record.now
    running = (everything.status == OK) & record.asked(selection) & ~due
    banked = record.of_epoch(selection)
    booked = banked.profit * (banked.expiry <= record.now)
    profits = np.bincount(banked.model, booked, len(everything.models))
    models = standings(calls)
    begun = sum(epoch.start <= moment(last) for epoch in record.epochs)
    return GridReport(
        start=moment(first) if first else None,
        end=moment(last),
        replay=record.replay,
        instrument=None if place is None else everything.instruments[place],
        instruments=list(everything.instruments),
        epoch=selection.epoch or begun or None,
        rules=record.rules,
        accuracy=accuracy(calls),
        references=references(calls),
        models=models,
        banks={
            row.model: record.rules.bank + float(profits[everything.models.index(row.model)])
            for row in models
        },
        cells=_cells(record, selection, min(last, record.outlook_time)),
        open_forecasts=int(running.sum()),
        waiting=name_waiting(calls, record.prices),
        by_slot=record.goes_by_slot(selection),
    )


def _cells(record: GridRecord, selection: GridSelection, time: int) -> list[CellReport]:
    everything = record.scored
    chosen = record.chosen(selection)
    place = record.place_of(selection.instrument)
    outlook = GridOutlook(record.of_epoch(selection), time, record.rules)
    # A replay under later rules may cover earlier days. Its forecasts are left out, or they would
    # change the weights of the models' joint vote under the selected rules.
    known = record.epoch_of <= selection.epoch if selection.epoch else True
    found = []
    coins = everything.instruments if place is None else ()
    for index, cell in enumerate(CELLS):
        rows = np.flatnonzero((everything.cell == index) & known)
        history = everything[rows]
        calls = history[chosen[rows]]
        found.append(
            CellReport(
                *cell,
                outlook=outlook.reading(index, place),
                by_instrument={name: outlook.reading(index, i) for i, name in enumerate(coins)},
                accuracy=accuracy(calls),
                references=references(calls),
                council=council(history, chosen[rows], record.rules),
            )
        )
    return found


def _trades(record: GridRecord, selection: GridSelection) -> ScoredCalls:
    return record.scored[record.chosen(selection) & record.scored.traded]


def calibration_report(record: GridRecord, selection: GridSelection) -> CalibrationReport:
    calls = _trades(record, selection)
    return CalibrationReport(
        calibrate("The panel", calls),
        [calibrate(calls.models[model], own) for model, own in calls.split(calls.model)],
        [calibrate(calls.instruments[coin], own) for coin, own in calls.split(calls.instrument)],
    )


def curves(record: GridRecord, selection: GridSelection) -> list[ProfitCurve]:
    calls = _trades(record, selection)
    found = []
    for model, own in calls.split(calls.model):
        times, place = np.unique(own.expiry, return_inverse=True)
        running = np.cumsum(np.bincount(place, own.profit))
        kept = np.unique(np.linspace(0, len(times) - 1, CURVE_POINTS).round().astype(int))
        found.append(
            ProfitCurve(calls.models[model], list(map(moment, times[kept])), running[kept].tolist())
        )
    return found
