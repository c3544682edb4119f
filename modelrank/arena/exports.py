"""Defines the arena's CSV exports. `arena score` rebuilds the board from `predictions`."""

from collections.abc import Iterator, Sequence
from typing import Any

from modelrank.arena.board import board
from modelrank.arena.record import FAILED, EventResult
from modelrank.feeds.exporting import Export

Rows = Iterator[dict[str, Any]]


def _board(results: Sequence[EventResult]) -> Rows:
    for row in board(results).models:
        yield vars(row) | dict(zip(("low", "high"), row.interval or (), strict=False))


def _events(results: Sequence[EventResult]) -> Rows:
    return (
        vars(result) | {"fields": "; ".join(f.name for f in result.fields)} for result in results
    )


def _entries(results: Sequence[EventResult]) -> Rows:
    for result in results:
        yield from (vars(entry) | {"event": result.id} for entry in result.predictions)


def _predictions(results: Sequence[EventResult]) -> Rows:
    for result in (each for each in results if each.status != "cancelled"):
        for entry in (each for each in result.predictions if each.status in ("ok", *FAILED)):
            own = {"model": entry.model, "event": result.id, "status": entry.status}
            for question, answer in zip(result.fields, entry.answers, strict=True):
                yield vars(question) | vars(answer) | own


def _actuals(results: Sequence[EventResult]) -> Rows:
    for result in results:
        units = {question.name: question.unit for question in result.fields}
        for each in result.actuals:
            yield vars(each) | {"event": result.id, "actual": each.value, "unit": units[each.field]}


EXPORTS: dict[str, Export[Sequence[EventResult]]] = {
    "board": Export(
        """model avg_score low high correct resolved failed missed answered_score shared_score
        pending avg_seconds avg_tokens avg_searches cost_usd usd_per_event""",
        _board,
        "Each model's figures",
    ),
    "events": Export(
        "id type time title status fields description details", _events, "Every event"
    ),
    "entries": Export(
        """event model time status reason score correct search reasoning searches seconds tokens
        cost_usd notes""",
        _entries,
        "Each model's part in each event",
    ),
    "predictions": Export(
        "model event field predicted actual scale unit confidence score status",
        _predictions,
        "Every field that was predicted or left out",
    ),
    "actuals": Export(
        "event field actual unit time source url manual current",
        _actuals,
        "Every actual, corrected ones too",
    ),
}
