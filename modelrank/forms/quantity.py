"""The form of a number or a date: a reason and rising percentiles, which make a distribution.

A date is held as seconds since 1970, in its bounds and in its percentiles.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from math import inf
from statistics import median
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema, create_model

from modelrank.config.clock import EPOCH
from modelrank.feeds import amounts, parsing
from modelrank.forms.form import Fields, Form, Json, entries, json_answer, short_text
from modelrank.router.request import InvalidReply
from modelrank.stats.distributions import increasing

ID = "question"  # what a bot answers it under
LEVELS = {"p5": 0.05, "p10": 0.1, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p90": 0.9, "p95": 0.95}
# An answer this many times too large or too small is taken to be in another unit.
WRONG_SIZE = 50


@dataclass(frozen=True)
class Scale:
    """What a quantity is measured in. It cannot lie outside `lower` and `upper`."""

    unit: str = ""
    dated: bool = False
    lower: float | None = None
    upper: float | None = None
    # The range that whoever asks has in mind. The outcome may lie outside it.
    expected: tuple[float, float] | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        return -inf if self.lower is None else self.lower, inf if self.upper is None else self.upper

    def written(self, value: float) -> str:
        if self.dated:
            return f"{EPOCH + timedelta(seconds=round(value)):%Y-%m-%d}"
        figure = f"{value:,.0f}" if 1e6 <= abs(value) < 1e18 else f"{value:,.6g}"
        return f"{figure} {self.unit}".strip()

    def at_ends(self, value: float) -> float:
        """The prompt rounds the range's ends, so a value that repeats one stands for that end."""
        for end in self.expected or ():
            if value == self._as_shown(end):
                return end
        return value

    def _as_shown(self, value: float) -> float:
        shown = replace(self, unit="").written(value)
        return self.read(shown) if self.dated else float(shown.replace(",", ""))

    def read(self, given: object) -> float:
        """Raises ValueError with what to do."""
        if self.dated:
            if not isinstance(given, str):
                raise ValueError(f"{given!r:.30} is not a date. Write it like 2026-03-31.")
            return parsing.time(given).timestamp()
        if isinstance(given, float):
            return given
        text = str(given)
        value, unit = amounts.amount(text, decimal_comma=False)
        return amounts.in_unit(value, unit, self.unit, text)


@dataclass(frozen=True)
class Percentiles:
    """Rising values by level, such as 0.1. If `mended`, they were not given in that order."""

    values: dict[float, float]
    reason: str = ""
    mended: bool = False


@dataclass(frozen=True)
class QuantityForm(Form[Percentiles]):
    scale: Scale
    reason_chars: int

    def schema(self) -> Json:
        return self._fields().strict_schema()

    def read(self, text: str) -> Percentiles:
        answer = self._fields().read(json_answer(text, LEVELS), _worded).model_dump()
        said = {level: answer[key] for key, level in LEVELS.items()}
        said = {level: self.scale.at_ends(value) for level, value in said.items()}
        start = self.scale.expected[0] if self.scale.expected else None
        try:
            values = increasing(said, *self.scale.bounds, start)
        except ValueError as fault:
            raise InvalidReply(str(fault)) from None
        _check_size(sorted(said.values()), self.scale)
        return Percentiles(values, answer["reason"], mended=values != said)

    def pooled(
        self, answers: Sequence[Percentiles], pool: Callable[[Sequence[float]], float]
    ) -> Percentiles:
        """The median of each percentile, which rises as they all do. `pool` is not used."""
        values = {
            level: median(one.values[level] for one in answers) for level in answers[0].values
        }
        nearest = min(answers, key=lambda one: abs(one.values[0.5] - values[0.5]))
        return Percentiles(values, nearest.reason, mended=any(one.mended for one in answers))

    def to_data(self, answer: Percentiles) -> Json:
        write = self.scale.written if self.scale.dated else float
        values = {key: write(answer.values[level]) for key, level in LEVELS.items()}
        entry = {"id": ID, "percentiles": values, "reason": answer.reason}
        return {"forecasts": [entry | ({"mended": True} if answer.mended else {})]}

    def from_data(self, data: Json) -> Percentiles:
        entry = entries(data, [ID])[ID]
        if not isinstance(values := entry.get("percentiles"), dict):
            raise InvalidReply(f'it gave no "percentiles", an object with {", ".join(LEVELS)}')
        found = self.read(json.dumps(values | {"reason": entry.get("reason")}, default=str))
        return replace(found, mended=found.mended or entry.get("mended") is True)

    def _fields(self) -> type[Fields]:
        schema: Json = {"type": "number"}
        if self.scale.dated:
            schema = {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"}
        reader = BeforeValidator(partial(_value, self.scale))
        fields: dict[str, Any] = {"reason": Annotated[str, *short_text(self.reason_chars)]}
        fields |= dict.fromkeys(LEVELS, Annotated[float, reader, WithJsonSchema(schema)])
        return create_model("Quantity", __base__=Fields, **fields)


def _value(scale: Scale, given: object) -> float:
    if given is None:
        raise ValueError("is missing")
    return scale.read(given)


def _worded(name: str, fault: str | None) -> str:
    return f'"{name}": {(fault or "is not a number").rstrip(".")}'


def _check_size(values: Sequence[float], scale: Scale) -> None:
    """Bringing an answer in the wrong unit within its bounds would hide the mistake."""
    lower, upper = scale.bounds
    advice = f"; give each percentile in {scale.unit}" if scale.unit else ""
    if values[-1] < lower:
        raise InvalidReply(f"the answer cannot be under {scale.written(lower)}{advice}")
    if values[0] > upper:
        raise InvalidReply(f"the answer cannot be over {scale.written(upper)}{advice}")
    if scale.expected is None or scale.dated:
        return
    low, high = scale.expected
    largest = max(abs(low), abs(high))
    # A range that holds zero has no least size, so only a far smaller answer stands out.
    least = min(abs(low), abs(high)) if low * high > 0 else largest / WRONG_SIZE**2
    sizes = [abs(value) for value in values]
    if min(sizes) > largest * WRONG_SIZE or 0 < max(sizes) < least / WRONG_SIZE:
        expected = f"{scale.written(low)} to {scale.written(high)}"
        raise InvalidReply(f"these are far from the expected {expected}{advice}")
