"""The form of a wakeup: a reason and a probability for each yes-or-no market."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema, create_model, model_validator

from modelrank.config.secrets import redact
from modelrank.config.trading import Wakeups
from modelrank.forms.form import WHOLE_PERCENT, Fields, Form, Json, json_answer, percent

PROBABILITY = "probability_percent"


@dataclass(frozen=True)
class Forecasts:
    """A probability and a reason by market id, and notes if the strategy wrote any."""

    probabilities: dict[str, float]
    reasons: dict[str, str] = field(default_factory=dict)
    notes: str | None = None


def key(index: int) -> str:
    """Markets go by short keys: ids can be long, and some providers restrict property names."""
    return f"m{index + 1}"


@dataclass(frozen=True)
class BinaryForm(Form[Forecasts]):
    questions: Mapping[str, str]  # by market id
    rules: Wakeups

    def schema(self) -> Json:
        schema = _fields(len(self.questions), self.rules).strict_schema()
        for index, question in enumerate(self.questions.values()):
            schema["properties"][key(index)]["description"] = question[:300]
        return schema

    def read(self, text: str) -> Forecasts | None:
        markets = {key(index): market for index, market in enumerate(self.questions)}
        found = json_answer(text, [*markets, "hold"])
        if self.rules.allow_hold and str(found.get("hold")).lower() == "true":
            return None
        answer = _fields(len(markets), self.rules).read(found, _worded).model_dump()
        return Forecasts(
            {market: round(answer[k][PROBABILITY] / 100, 12) for k, market in markets.items()},
            {market: answer[k]["reason"] for k, market in markets.items()},
            answer.get("notes") or None,
        )


@cache
def _fields(markets: int, rules: Wakeups) -> type[Fields]:
    class OneMarket(Fields):
        reason: Annotated[str, *_text(rules.reason_chars)]
        probability_percent: Annotated[
            float, BeforeValidator(partial(percent, name=PROBABILITY)), WHOLE_PERCENT
        ]

        @model_validator(mode="before")
        @classmethod
        def _under_the_plain_name(cls, given: object) -> object:
            if not isinstance(given, dict):
                return given
            plain = given.get("probability")
            # This name does not say percent, so under it a 1 is as ambiguous as a 1.0.
            return {PROBABILITY: 1.0 if str(plain).strip() == "1" else plain} | given

    fields: dict[str, Any] = {key(index): OneMarket for index in range(markets)}
    if rules.allow_hold:
        fields["hold"] = Annotated[object, WithJsonSchema({"type": "boolean"})]
    if rules.notes_chars:
        fields["notes"] = Annotated[str, *_text(rules.notes_chars)]
    return create_model("Markets", __base__=Fields, **fields)


def _text(limit: int) -> tuple[BeforeValidator, WithJsonSchema]:
    """Text that is too long is cut, and anything else counts as none."""

    def clipped(value: object) -> str:
        return redact(value).strip()[:limit] if isinstance(value, str) else ""

    return BeforeValidator(clipped), WithJsonSchema({"type": "string", "maxLength": limit})


def _worded(name: str, fault: str | None) -> str:
    if fault is None:
        return f'"{name}" needs an object with "reason" and "{PROBABILITY}"'
    return f'"{name}": {fault}'
