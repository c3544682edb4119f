"""The part of an answer that is about one event: a reason, and a percent for each leg.

An *event* is one question made of several yes-or-no markets, which are its *legs*.
"""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from pydantic import PlainValidator, WithJsonSchema, create_model

from modelrank.forms.form import WHOLE_PERCENT, Fields, percent, short_text
from modelrank.router.request import InvalidReply
from modelrank.stats.events import Event

LEGS = "percent_by_outcome"


def event_key(index: int) -> str:
    return f"e{index + 1}"


def leg_key(index: int) -> str:
    """Returns the JSON key for the leg at this index: "o1", "o2" and so on.

    The leg's label is not used, because some providers restrict property names.
    """
    return f"o{index + 1}"


def event_fields(legs: int, reason_chars: int) -> type[Fields]:
    keys = [leg_key(index) for index in range(legs)]
    schema = {
        "type": "object",
        "properties": dict.fromkeys(keys, WHOLE_PERCENT.json_schema),
        "required": keys,
        "additionalProperties": False,
    }
    percents = PlainValidator(partial(_percents, keys=keys)), WithJsonSchema(schema)
    fields: dict[str, Any] = {
        "reason": Annotated[str, *short_text(reason_chars)],
        LEGS: Annotated[list[float], *percents],
    }
    return create_model("OneEvent", __base__=Fields, **fields)


def by_leg_key(given: object, event: Event) -> object:
    """Returns a model's answer to an event with its percents under `LEGS`, keyed by `leg_key`.

    A model that is not held to the schema may name the legs by their labels, or put them beside the
    reason. A value that is not an object is returned unchanged, to be refused later.
    """
    if not isinstance(given, dict):
        return given
    figures = given.get(LEGS, given)
    if not isinstance(figures, dict):
        return given
    named = {name.strip().casefold(): value for name, value in figures.items()}
    keyed = {
        leg_key(index): named.get(leg_key(index), named.get(leg.label.casefold()))
        for index, leg in enumerate(event.legs)
    }
    return given | {LEGS: keyed}


def _percents(given: object, keys: list[str]) -> list[float]:
    figures = given if isinstance(given, dict) else {}
    if missing := [key for key in keys if figures.get(key) is None]:
        raise InvalidReply(f'"{LEGS}" must be an object with a percent for {", ".join(missing)}')
    texts = [str(figures[key]).strip() for key in keys]
    # Alone, 0.5 could be a fraction. Beside a figure above 1, it can only be a percent.
    in_percent = any(map(_is_above_one, texts))
    return [
        percent(f"{text.rstrip('%')}%" if in_percent else text, key)
        for key, text in zip(keys, texts, strict=True)
    ]


def _is_above_one(text: str) -> bool:
    with suppress(ValueError):
        return float(text.rstrip("%")) > 1
    return False
