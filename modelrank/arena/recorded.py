"""Scores a CSV file of recorded predictions, with one row for each model, event and field.

A field's true value and its scale, the points lost for each unit of error, belong to the event, so
all the rows that give them must agree.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from modelrank.arena.catalysts import Value, load_types
from modelrank.arena.scoring import field_score, prediction_score
from modelrank.config.files import refuse
from modelrank.feeds import parsing
from modelrank.feeds.amounts import Unit, amount, in_unit
from modelrank.feeds.table import Row, column_name, read_table

T = TypeVar("T")
COLUMNS = ("model", "event", "field", "predicted", "actual", "scale")
BLANKS = {"", "-", *map(str.casefold, parsing.MISSING)}
SIZE_NAMES = {1e3: "thousand", 1e6: "million", 1e9: "billion", 1e12: "trillion"}
# Sizes such as million and billion are a thousand apart. Two figures that differ by more than this
# factor, about the square root of a thousand, are likely written in different sizes.
APART = 30
_NUMBER = re.compile(r"-?[\d.,]+")


@dataclass
class Recorded:
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


@dataclass
class _Field:
    """One field of one event, and what each model said."""

    scale: float | None = None
    actual: Value | None = None
    predicted: dict[str, Value | None] = field(default_factory=dict)


def score_file(path: Path) -> Recorded:
    table = read_table(path, COLUMNS, ["unit"], {"prediction": "predicted"})
    rows: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    # This maps each model's normalised name to its first spelling in the file.
    names: dict[str, str] = {}
    for row in table:
        model, event, name = (row.read(column, str) for column in COLUMNS[:3])
        if model and event and name:
            names.setdefault(_folded(model), model)
            rows[_folded(event)][column_name(_folded(name)) or name].append(row)
    result = Recorded()
    events = {
        event: [_read_field(name, own, result.remarks) for name, own in fields.items()]
        for event, fields in rows.items()
    }
    table.check()
    if not events:
        raise refuse(path, None, "has a header and no rows.")
    for event, fields in events.items():
        for model in dict.fromkeys(model for each in fields for model in each.predicted):
            score = prediction_score(
                field_score(each.predicted.get(model), each.actual, each.scale)
                for each in fields
                if each.actual is not None
            )
            own = result.scores.setdefault(names[model], {})
            if score is not None:
                own[event] = score
    return result


def _folded(name: str) -> str:
    """Returns the name without differences of case, spacing, Unicode form or a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def _read_field(name: str, rows: list[Row], remarks: list[str]) -> _Field:
    found = _Field(_agreed("scale", [(row, _scale(row)) for row in rows]))
    given = [(row, c) for row in rows for c in ("predicted", "actual") if not _blank(row, c)]
    values: dict[tuple[int, str], Value]
    if found.scale is None:
        values = {(row.line, column): row.text(column).casefold() for row, column in given}
    else:
        values = {**_numbers(name, found.scale, given)}
    found.actual = _agreed("actual", [(row, values.get((row.line, "actual"))) for row in rows])
    for row in rows:
        model, value = _folded(row.text("model")), values.get((row.line, "predicted"))
        if found.predicted.setdefault(model, value) != value:
            row.complain(f"{model} already has another prediction for this field. Remove one.")
        if remark := _doubt(value, found.actual):
            remarks.append(f"{row.table.path}:{row.line}: {remark}")
    return found


def _blank(row: Row, column: str) -> bool:
    return row.text(column).casefold() in BLANKS


def _scale(row: Row) -> float | None:
    scale = None if _blank(row, "scale") else row.number("scale")
    if scale is not None and scale <= 0:
        row.complain("scale must be above 0. Leave it empty for a categorical field.")
    return scale


def _agreed(column: str, values: list[tuple[Row, T | None]]) -> T | None:
    """Returns the first value given in these rows, and reports each row that differs."""
    known = [(row, value) for row, value in values if value is not None]
    for row, value in known:
        if value != known[0][1]:
            first = f'"{known[0][0].text(column)}" on line {known[0][0].line}'
            row.complain(f"{column} differs from {first}, for the same event and field.")
    return known[0][1] if known else None


def _numbers(name: str, scale: float, given: list[tuple[Row, str]]) -> dict[tuple[int, str], float]:
    read = [
        (row, column, *found)
        for row, column in given
        if (found := row.read(column, partial(_amount, decimal_comma=row.table.decimal_comma)))
    ]
    if all(unit == Unit() for *_, unit in read):
        return {(row.line, column): value for row, column, value, _ in read}
    values = {}
    try:
        stated = next(filter(None, (row.text("unit") for row, _ in given)), None)
        wanted = _unit(name, scale, [(value, unit) for *_, value, unit in read], stated)
        for row, column, value, unit in read:
            values[row.line, column] = in_unit(value, unit, wanted, row.text(column))
    except ValueError as error:
        given[0][0].complain(f"{name}: {error}")
    return values


def _amount(text: str, decimal_comma: bool | None) -> tuple[float, Unit]:
    try:
        return parsing.number(text, decimal_comma=decimal_comma), Unit()
    except ValueError:
        return amount(text, decimal_comma=decimal_comma)


def _unit(name: str, scale: float, read: list[tuple[float, Unit]], stated: str | None) -> str:
    """Returns the unit in which to score a field, when some of its figures carry units.

    `stated` is the text of the file's "unit" column, if any. Raises ValueError if the unit is
    ambiguous, or if GAAP and adjusted figures are mixed.
    """
    bases = {unit.basis for _, unit in read} | {Unit.read(name.replace("_", " ")).basis}
    if len(bases - {None}) > 1:
        raise ValueError("GAAP and adjusted figures are mixed. Give each its own field.")
    if stated:
        return stated
    sizes, kinds = {unit.size for _, unit in read}, {unit.kind for _, unit in read} - {None}
    if len(sizes) > 1 and (bundled := _bundled_units().get((name, scale))):
        return bundled
    magnitudes = [abs(value) for value, _ in read if value] or [1.0]
    apart = len(sizes) > 1 and max(magnitudes) > APART * min(magnitudes)
    if len(sizes - {None}) > 1 or len(kinds) > 1 or apart:
        advice = 'Write them in one unit, or add a column "unit", such as "USD billion".'
        raise ValueError(f"the figures differ in unit, so the scale is ambiguous. {advice}")
    words = [*kinds, *(SIZE_NAMES[size] for size in sizes if size)]
    return " ".join(filter(None, words)) or "plain numbers"


@cache
def _bundled_units() -> dict[tuple[str, float | None], str | None]:
    return {(f.name, f.scale): f.unit for each in load_types().values() for f in each.fields}


def _doubt(predicted: Value | None, actual: Value | None) -> str | None:
    """Returns a warning if the values seem to differ in unit, or are numbers compared as text."""
    if isinstance(predicted, float) and isinstance(actual, float) and actual:
        sizes = (10.0**power for power in (-12, -9, -6, -3, 3, 6, 9, 12))
        sized = any(0.5 < predicted / actual / size < 2 for size in sizes)
        return f"{predicted:g} against {actual:g}: are they in the same unit?" if sized else None
    if predicted != actual and all(_NUMBER.fullmatch(str(x)) for x in (predicted, actual)):
        return "without a scale, these are compared as text." if isinstance(actual, str) else None
    return None
