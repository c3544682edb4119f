"""Epochs: every change to what is asked, or to how it is scored, is dated."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, select

from modelrank.config.settings import Settings
from modelrank.grid import store
from modelrank.grid.asking import grid_panel
from modelrank.grid.form import GridForm
from modelrank.grid.payload import WORDING
from modelrank.ledger.tables.grid import GridEpoch

# Raise it with any change to the arithmetic of scores or indices.
METHOD = 1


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


def rules_in_force(settings: Settings, instruments: Sequence[str], source: str) -> dict[str, Any]:
    grid = settings.grid
    wording = json.dumps([WORDING, GridForm().schema(), GridForm(ladder=True).schema()])
    return {
        "instruments": sorted(instruments),
        "panel": sorted(f"{model.name} ({model.model})" for model in grid_panel(settings)),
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
