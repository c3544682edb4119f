"""Epochs: every change to what is asked, or to how it is scored, is dated."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from sqlmodel import Session, col, select

from modelrank.config.settings import Settings
from modelrank.grid import store
from modelrank.grid.asking import grid_panel
from modelrank.grid.calls import Calls
from modelrank.grid.cells import HOUR
from modelrank.grid.form import GridForm
from modelrank.grid.payload import WORDING
from modelrank.ledger.tables import Model
from modelrank.ledger.tables.grid import GridEpoch
from modelrank.stats.scores import Ints

# Raise it with any change to the arithmetic of scores or indices.
METHOD = 2
# The live grid notes its rules just before it asks, which is a little after the slot's time.
NOTED_WITHIN = 15 * 60


@dataclass(frozen=True)
class Epoch:
    """From `start` up to but not including `end`."""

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


def epoch_of_each(session: Session, epochs: Sequence[Epoch], calls: Calls) -> Ints:
    """The number of the last epoch that had begun, and asked that model about that coin."""
    models = session.exec(select(Model).order_by(col(Model.id)))
    names = [_on_panel(model.name, model.litellm_id) for model in models]
    numbers = np.zeros(len(calls), np.int64)
    for epoch in epochs:
        asks = np.isin(names, epoch.rules["panel"])[calls.model]
        asks &= np.isin(calls.instruments, epoch.rules["instruments"])[calls.instrument]
        # A call that no earlier epoch asks for was made late in its slot's hour.
        late_by = epoch.start.timestamp() - calls.slot
        begun = late_by < np.where(numbers == 0, HOUR, NOTED_WITHIN)
        numbers[asks & begun] = epoch.number
    return numbers


def _on_panel(name: str, model: str) -> str:
    return f"{name} ({model})"


def rules_in_force(settings: Settings, instruments: Sequence[str], source: str) -> dict[str, Any]:
    grid = settings.grid
    wording = json.dumps([WORDING, GridForm().schema(), GridForm(ladder=True).schema()])
    return {
        "instruments": sorted(instruments),
        "panel": sorted(_on_panel(model.name, model.model) for model in grid_panel(settings)),
        "source": source,
        "chart_candles": grid.chart_candles,
        "answer_within_seconds": grid.answer_within_seconds,
        **{f"slot_hours.{name}": hours for name, hours in grid.slot_hours},
        **{f"scoring.{name}": value for name, value in grid.scoring},
        "wording": hashlib.sha256(wording.encode()).hexdigest()[:8],
        "method": METHOD,
    }


def note_rules(session: Session, rules: dict[str, Any], now: datetime) -> None:
    """Open an epoch if these are not the rules of the latest one."""
    known = all_epochs(session)
    if known and known[-1].rules == rules:
        return
    store.begin_change(session)
    if not known:
        session.add(GridEpoch(start=now, reason="The first epoch.", rules=rules))
        return
    before = known[-1].rules
    changes = [_change(k, before.get(k), new) for k, new in rules.items() if before.get(k) != new]
    session.add(GridEpoch(start=max(now, known[-1].start), reason=" ".join(changes), rules=rules))


def _change(name: str, old: Any, new: Any) -> str:
    if not isinstance(new, list):
        return f"{name}: {old} became {new}."
    moves = [f"added {item}" for item in new if item not in (old or ())]
    moves += [f"dropped {item}" for item in old or () if item not in new]
    return f"{name}: {', '.join(moves)}."
