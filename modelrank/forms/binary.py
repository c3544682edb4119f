"""The form of a model's answer: its JSON schema, and reading one back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from modelrank.config.secrets import redact
from modelrank.config.trading import Wakeups
from modelrank.router.replies import InvalidReply, json_answer

PROBABILITY = "probability_percent"
_NUMBER = re.compile(r"(\d{1,3}(?:\.\d+)?|\.\d+)\s*(%?)")


@dataclass(frozen=True)
class Forecasts:
    """A probability and a reason by market id, and notes if the strategy wrote any."""

    probabilities: dict[str, float]
    reasons: dict[str, str] = field(default_factory=dict)
    notes: str | None = None


def key(index: int) -> str:
    """Markets go by short keys: ids can be long, and some providers restrict property names."""
    return f"m{index + 1}"


def answer_schema(questions: Sequence[str], rules: Wakeups) -> dict[str, Any]:
    # Whole percents: constrained decoders enforce bounds on integers, but not on decimals.
    view = _object(
        {
            "reason": {"type": "string", "maxLength": rules.reason_chars},
            PROBABILITY: {"type": "integer", "minimum": 0, "maximum": 100},
        }
    )
    properties = {key(i): {**view, "description": text[:300]} for i, text in enumerate(questions)}
    if rules.allow_hold:
        properties["hold"] = {"type": "boolean"}
    if rules.notes_chars:
        properties["notes"] = {"type": "string", "maxLength": rules.notes_chars}
    return _object(properties)


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def read_views(text: str, markets: Sequence[str], rules: Wakeups) -> Forecasts | None:
    """None for a hold."""
    keys = {key(index): market for index, market in enumerate(markets)}
    answer = json_answer(text, [*keys, "hold"])
    if rules.allow_hold and str(answer.get("hold")).lower() == "true":
        return None
    probabilities, reasons, faults = {}, {}, []
    for name, market in keys.items():
        view = answer.get(name)
        if not isinstance(view, dict):
            faults.append(f'"{name}" needs an object with "reason" and "{PROBABILITY}"')
            continue
        try:
            probabilities[market] = read_percent(view.get(PROBABILITY, view.get("probability")))
        except InvalidReply as fault:
            faults.append(f'"{name}": {fault}')
        reasons[market] = _clipped(view.get("reason"), rules.reason_chars)
    if faults:
        raise InvalidReply("; ".join(faults))
    return Forecasts(
        probabilities, reasons, _clipped(answer.get("notes"), rules.notes_chars) or None
    )


def read_percent(value: object) -> float:
    found = _NUMBER.fullmatch(str(value).strip()) if isinstance(value, int | float | str) else None
    if not found or float(found[1]) > 100:
        raise InvalidReply(f"{PROBABILITY} must be one number from 0 to 100, not {value!r:.30}")
    percent = float(found[1])
    if 0 < percent < 1 and not found[2]:
        raise InvalidReply(f"{percent} could be a fraction or a percent; give a whole percent")
    return round(percent / 100, 12)


def _clipped(value: object, limit: int) -> str:
    return redact(value).strip()[:limit] if isinstance(value, str) else ""
