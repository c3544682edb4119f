"""Defines the answer about a number or a date, which is a reason and rising percentiles.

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

# A bot gives its answer to a number or a date under this id.
ID = "question"
LEVELS = {"p5": 0.05, "p10": 0.1, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p90": 0.9, "p95": 0.95}
# An answer this many times too large or too small is taken to be in another unit.
WRONG_SIZE = 50


@dataclass(frozen=True)
class Scale:
    """The unit and range of a number or date that is asked for.

    The true value cannot lie outside `lower` and `upper`. `dated` is True for a date.
    """

    unit: str = ""
    dated: bool = False
    lower: float | None = None
    upper: float | None = None
    # This is the range that the question's author expects. The outcome may lie outside it.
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
        """Returns the exact end of the expected range if `value` is that end as it was shown.

        The prompt rounds the ends, so a model that repeats one means the end itself. Any other
        value is returned unchanged.
        """
        for end in self.expected or ():
            if value == self._as_shown(end):
                return end
        return value

    def _as_shown(self, value: float) -> float:
        shown = replace(self, unit="").written(value)
        return self.read(shown) if self.dated else float(shown.replace(",", ""))

    def read(self, given: object) -> float:
        """Reads a value as a number in this unit, or as seconds since 1970 if it is a date.

        Raises ValueError with a message that says how to write the value.
        """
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
    """An answer about a number or a date. `values` maps levels, such as 0.1, to rising values.

    `mended` is True if the values had to be sorted, moved apart or brought within the bounds.
    """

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
        """Combines an ensemble's answers by taking the median at each level. `pool` is not used.

        Every member's values rise with the level, so the medians rise too.
        """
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
    """Raises InvalidReply if the sorted values are all out of bounds, or of a very wrong size.

    Such an answer is likely in the wrong unit, and moving it within the bounds would hide that.
    """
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
