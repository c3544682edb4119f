"""Tracks the grid's *epochs*, the periods in which nothing changes in what is asked or scored.

A forecast belongs for good to the epoch that was the latest when it was first asked.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from sqlmodel import Session, col, func, select

from modelrank.config.grid import Scoring
from modelrank.config.settings import Settings
from modelrank.grid import store
from modelrank.grid.asking import grid_panel
from modelrank.grid.calls import GridCalls
from modelrank.grid.form import WORDING, GridForm
from modelrank.ledger.tables import Model
from modelrank.ledger.tables.grid import GridEpoch, GridForecast
from modelrank.stats.scores import Ints

# Raise this number with any change to the arithmetic of scores or indices. That starts a new epoch,
# which is a period under one set of rules.
METHOD = 2
# The live grid stores changed rules just before it asks, which is a little after the hour. So rules
# stored within this many seconds of an hour are taken to cover that hour's questions.
NOTED_WITHIN = 15 * 60


@dataclass(frozen=True)
class Epoch:
    """A period under one set of rules, from `start` up to but not including `end`.

    `end` is None for the latest epoch. `reason` says what changed from the epoch before.
    """

    number: int
    start: datetime
    end: datetime | None
    reason: str
    rules: dict[str, Any]


def stored_epochs(session: Session) -> list[GridEpoch]:
    return list(session.exec(select(GridEpoch).order_by(col(GridEpoch.id))))


def epochs_under(session: Session, scoring: Scoring, now: datetime) -> list[Epoch]:
    """Returns the periods under one set of rules, plus one from `now` if `scoring` has changed.

    An edit to the scoring changes every figure at once, but its period is stored only when the live
    grid or a replay next runs.
    """
    rows = stored_epochs(session)
    if rows and (edited := _next_epoch(rows, rows[-1].rules | _scoring_rules(scoring), now)):
        rows.append(edited)
    ends = [*(row.start for row in rows[1:]), None]
    return [
        Epoch(number, row.start, end, row.reason, row.rules)
        for number, (row, end) in enumerate(zip(rows, ends, strict=False), 1)
    ]


def epoch_of_each(session: Session, calls: GridCalls, first_ids: Ints) -> Ints:
    """Returns the number of the epoch (period of fixed rules) in which each forecast was asked.

    `first_ids` has the id of each forecast's first ledger row.
    """
    models = session.exec(select(Model).order_by(col(Model.id)))
    names = [_on_panel(model.name, model.litellm_id) for model in models]
    numbers = np.zeros(len(calls), np.int64)
    for number, row in enumerate(stored_epochs(session), 1):
        if row.after_forecast_id is not None:
            numbers[first_ids > row.after_forecast_id] = number
            continue
        # An epoch stored by an early release has no `after_forecast_id`, so its forecasts are
        # recognised by its models, its instruments and its start.
        asks = np.isin(names, row.rules["panel"])[calls.model]
        asks &= np.isin(calls.instruments, row.rules["instruments"])[calls.instrument]
        begun = row.start.timestamp() - calls.slot < NOTED_WITHIN
        numbers[asks & (begun | (numbers == 0))] = number
    return numbers


def _on_panel(name: str, model: str) -> str:
    return f"{name} ({model})"


def rules_in_force(settings: Settings, instruments: Sequence[str], source: str) -> dict[str, Any]:
    """Returns the settings and versions whose change starts a new period of results, or epoch."""
    grid = settings.grid
    wording = json.dumps([WORDING, GridForm().schema(), GridForm(ladder=True).schema()])
    return {
        "instruments": sorted(instruments),
        "panel": sorted(_on_panel(model.name, model.model) for model in grid_panel(settings)),
        "source": source,
        "chart_candles": grid.chart_candles,
        "answer_within_seconds": grid.answer_within_seconds,
        **{f"slot_hours.{name}": hours for name, hours in grid.slot_hours},
        **_scoring_rules(grid.scoring),
        "wording": hashlib.sha256(wording.encode()).hexdigest()[:8],
        "method": METHOD,
    }


def note_rules(session: Session, rules: dict[str, Any], now: datetime) -> None:
    """Starts a new period of results under these rules, unless the latest already has them."""
    if epoch := _next_epoch(stored_epochs(session), rules, now):
        store.begin_change(session)
        epoch.after_forecast_id = session.scalar(select(func.max(GridForecast.id))) or 0
        session.add(epoch)


def _next_epoch(known: list[GridEpoch], rules: dict[str, Any], now: datetime) -> GridEpoch | None:
    """Returns the period that these rules would start, or None if the latest already has them."""
    if not known:
        return GridEpoch(start=now, reason="The first epoch.", rules=rules)
    last = known[-1]
    changed = [name for name in rules if last.rules.get(name) != rules[name]]
    reason = " ".join(_change(name, last.rules.get(name), rules[name]) for name in changed)
    epoch = GridEpoch(start=max(now, last.start), reason=reason, rules=rules)
    return None if rules == last.rules else epoch


def _scoring_rules(scoring: Scoring) -> dict[str, Any]:
    return {f"scoring.{name}": value for name, value in scoring}


def _change(name: str, old: Any, new: Any) -> str:
    if not isinstance(new, list):
        return f"{name}: {old} became {new}."
    moves = [f"added {item}" for item in new if item not in (old or ())]
    moves += [f"dropped {item}" for item in old or () if item not in new]
    return f"{name}: {', '.join(moves)}."
