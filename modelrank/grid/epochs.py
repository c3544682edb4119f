"""The grid's epochs. An epoch is a stretch in which nothing changes in what is asked or in how it
is scored. A call belongs for good to the epoch that was the latest when it was first asked.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from sqlmodel import Session, col, func, select

from modelrank.config.grid import Scoring
from modelrank.config.settings import Settings
from modelrank.grid import store
from modelrank.grid.asking import grid_panel
from modelrank.grid.calls import GridCalls
from modelrank.grid.form import GridForm
from modelrank.grid.payload import WORDING
from modelrank.ledger.tables import Model
from modelrank.ledger.tables.grid import GridEpoch, GridForecast
from modelrank.stats.scores import Ints

# Raise this number with any change to the arithmetic of scores or indices, to open a new epoch.
METHOD = 2
# The live grid notes its rules just before it asks, which is a little after the slot's time.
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


def all_epochs(session: Session) -> list[Epoch]:
    rows = session.exec(select(GridEpoch).order_by(col(GridEpoch.id))).all()
    ends = [*(row.start for row in rows[1:]), None]
    return [
        Epoch(number, row.start, end, row.reason, row.rules)
        for number, (row, end) in enumerate(zip(rows, ends, strict=False), 1)
    ]


def epochs_under(session: Session, scoring: Scoring, now: datetime) -> list[Epoch]:
    """Returns the stored epochs, plus one from `now` if `scoring` differs from the last epoch's.

    An edit to the scoring changes every figure at once, but its epoch is stored only when the live
    grid or a replay next runs.
    """
    known = all_epochs(session)
    if not known:
        return known
    last = known[-1]
    rules, start = last.rules | _scoring_rules(scoring), max(now, last.start)
    if rules == last.rules:
        return known
    edited = Epoch(last.number + 1, start, None, _changes(last.rules, rules), rules)
    return [*known[:-1], replace(last, end=start), edited]


def epoch_of_each(session: Session, calls: GridCalls, first_ids: Ints) -> Ints:
    """Returns each call's epoch number. `first_ids` has the id of each call's first ledger row."""
    models = session.exec(select(Model).order_by(col(Model.id)))
    names = [_on_panel(model.name, model.litellm_id) for model in models]
    numbers = np.zeros(len(calls), np.int64)
    for number, row in enumerate(session.exec(select(GridEpoch).order_by(col(GridEpoch.id))), 1):
        if row.after_forecast_id is not None:
            numbers[first_ids > row.after_forecast_id] = number
            continue
        # An older epoch has no `after_forecast_id`, so its calls are recognised by its models, its
        # instruments and its start.
        asks = np.isin(names, row.rules["panel"])[calls.model]
        asks &= np.isin(calls.instruments, row.rules["instruments"])[calls.instrument]
        begun = row.start.timestamp() - calls.slot < NOTED_WITHIN
        numbers[asks & (begun | (numbers == 0))] = number
    return numbers


def _on_panel(name: str, model: str) -> str:
    return f"{name} ({model})"


def rules_in_force(settings: Settings, instruments: Sequence[str], source: str) -> dict[str, Any]:
    """Returns the settings and versions that define an epoch. A change in any opens a new one."""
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
    """Opens a new epoch, unless the latest epoch already has these rules."""
    known = all_epochs(session)
    if known and known[-1].rules == rules:
        return
    store.begin_change(session)
    session.add(
        GridEpoch(
            start=max(now, known[-1].start) if known else now,
            reason=_changes(known[-1].rules, rules) if known else "The first epoch.",
            rules=rules,
            after_forecast_id=session.scalar(select(func.max(GridForecast.id))) or 0,
        )
    )


def _scoring_rules(scoring: Scoring) -> dict[str, Any]:
    return {f"scoring.{name}": value for name, value in scoring}


def _changes(before: dict[str, Any], after: dict[str, Any]) -> str:
    changed = [name for name in after if before.get(name) != after[name]]
    return " ".join(_change(name, before.get(name), after[name]) for name in changed)


def _change(name: str, old: Any, new: Any) -> str:
    if not isinstance(new, list):
        return f"{name}: {old} became {new}."
    moves = [f"added {item}" for item in new if item not in (old or ())]
    moves += [f"dropped {item}" for item in old or () if item not in new]
    return f"{name}: {', '.join(moves)}."
