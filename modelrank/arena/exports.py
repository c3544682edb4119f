"""The arena as tables. `arena score` reads `predictions` back to the same board."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from modelrank.arena.board import board
from modelrank.arena.record import FAILED, Result
from modelrank.config.errors import ModelRankError
from modelrank.feeds.csv_out import csv_lines

Rows = Iterator[dict[str, Any]]


def _board(results: Sequence[Result]) -> Rows:
    for row in board(results).models:
        yield vars(row) | dict(zip(("low", "high"), row.interval or (), strict=False))


def _events(results: Sequence[Result]) -> Rows:
    return (
        vars(result) | {"fields": "; ".join(f.name for f in result.fields)} for result in results
    )


def _entries(results: Sequence[Result]) -> Rows:
    for result in results:
        yield from (vars(entry) | {"event": result.id} for entry in result.predictions)


def _predictions(results: Sequence[Result]) -> Rows:
    for result in (each for each in results if each.status != "cancelled"):
        for entry in (each for each in result.predictions if each.status in ("ok", *FAILED)):
            own = {"model": entry.model, "event": result.id, "status": entry.status}
            for question, answer in zip(result.fields, entry.answers, strict=True):
                yield vars(question) | vars(answer) | own


def _actuals(results: Sequence[Result]) -> Rows:
    for result in results:
        units = {question.name: question.unit for question in result.fields}
        for each in result.actuals:
            yield vars(each) | {"event": result.id, "actual": each.value, "unit": units[each.field]}


@dataclass(frozen=True)
class Table:
    about: str
    columns: str
    rows: Any


TABLES = {
    "board": Table(
        "Each model's figures",
        """model avg_score low high correct resolved failed missed answered_score shared_score
        pending avg_seconds avg_tokens avg_searches cost_usd usd_per_event""",
        _board,
    ),
    "events": Table("Every event", "id type time title status fields description details", _events),
    "entries": Table(
        "Each model's part in each event",
        """event model time status reason score correct search reasoning searches seconds tokens
        cost_usd notes""",
        _entries,
    ),
    "predictions": Table(
        "Every field that was predicted or left out",
        "model event field predicted actual scale unit confidence score status",
        _predictions,
    ),
    "actuals": Table(
        "Every actual, corrected ones too",
        "event field actual unit time source url manual current",
        _actuals,
    ),
}


def export(name: str, results: Sequence[Result]) -> Iterator[str]:
    if (table := TABLES.get(name.lower())) is None:
        raise ModelRankError(f'There is no table "{name}". Choose from: {", ".join(TABLES)}.')
    return csv_lines(table.columns.split(), table.rows(results))
