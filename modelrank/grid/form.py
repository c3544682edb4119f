"""Defines the answer that the grid asks of a model, and the prompt that asks for it."""

import re
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, ValidationInfo, WithJsonSchema, field_validator

from modelrank.config.models import ModelSettings
from modelrank.entrants.entrant import Brief
from modelrank.forms.form import WHOLE_PERCENT, Fields, Form, Json, json_answer, percent
from modelrank.grid.calls import DISTANCE_RULE, SIDES, is_distance
from modelrank.grid.payload import most_tokens
from modelrank.router.provider import Message

ANSWER_TOKENS = 60
_DISTANCES = {"take_profit_pct": "takeProfitPct", "stop_loss_pct": "stopLossPct"}
_NUMBER = re.compile(r"\s*(\d{1,9}(?:\.\d+)?|\.\d+)\s*%?\s*")
_TENTHS = [x / 10 for x in range(1, 10)]
_LADDER = [*_TENTHS, 1, 1.5, 2, 2.5, *range(3, 11), 12, 15, 20, 25, 30, 40, 50]
_Distance = Annotated[float | None, WithJsonSchema({"type": "number"})]


def _side(given: object) -> int:
    side = SIDES.get(str(given).strip().lower())
    if side is None:
        raise ValueError("side is not long, short or sideways")
    return side


class Forecast(Fields):
    side: Annotated[
        int,
        BeforeValidator(_side),
        WithJsonSchema({"type": "string", "enum": ["long", "short", "sideways"]}),
    ]
    confidence: Annotated[float, BeforeValidator(lambda x: percent(x, "confidence")), WHOLE_PERCENT]
    take_profit_pct: _Distance = Field(alias="takeProfitPct")
    stop_loss_pct: _Distance = Field(alias="stopLossPct")

    @field_validator(*_DISTANCES, mode="before")
    @classmethod
    def _distance(cls, given: object, info: ValidationInfo) -> float | None:
        if not info.data.get("side"):
            return None
        if isinstance(given, str) and (found := _NUMBER.fullmatch(given)):
            given = float(found[1])
        if isinstance(given, bool) or not isinstance(given, int | float) or not is_distance(given):
            raise ValueError(f"{_DISTANCES[str(info.field_name)]} is not {DISTANCE_RULE}")
        return given


@dataclass(frozen=True)
class GridForm(Form[Forecast]):
    """The schema and the reader of a grid call.

    With `ladder`, the schema offers a fixed list of distances for the target and the stop. That is
    for Ollama, which cannot enforce bounds on a decimal.
    """

    ladder: bool = False
    # The grid scores how often a model's answer is invalid, so it never asks for a repair.
    repairable: ClassVar[bool] = False

    def schema(self) -> Json:
        schema = Forecast.strict_schema()
        if self.ladder:
            schema["properties"] |= {name: {"enum": _LADDER} for name in _DISTANCES.values()}
        return schema

    def read(self, text: str) -> Forecast:
        return Forecast.read(json_answer(text, ["side"]))


@dataclass(frozen=True)
class ChartBrief(Brief[Forecast]):
    payload: str
    ladder: bool = False

    def messages(self) -> list[Message]:
        return [{"role": "user", "content": self.payload}]

    def form(self) -> GridForm:
        return GridForm(self.ladder)

    def misfit(self, model: ModelSettings) -> str | None:
        """Returns why the prompt may not fit the model's context window, or None if it fits.

        Every model gets the same prompt, so it cannot be shortened for one of them.
        """
        if model.window and most_tokens(self.payload) + model.output_limit > model.window:
            return (
                f"the payload and the answer may not fit its window of {model.window:,} tokens. "
                "Lower grid.chart_candles or its max_output_tokens"
            )
        return None
