"""Defines the form of an answer: the schema that a model is given, and how its reply is read."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.fields import FieldInfo

from modelrank.config.secrets import redact
from modelrank.router import prices
from modelrank.router.request import Answer, InvalidReply, Request

T = TypeVar("T")
Json = dict[str, Any]
MAX_REPLY_CHARS = 500_000
MAX_CANDIDATES = 200
MAX_QUOTED_CHARS = 4000
REPAIR = "That reply cannot be used: {problem}. Answer again, with only the JSON object."
# Percents are whole, because constrained decoders enforce bounds on integers but not on decimals.
WHOLE_PERCENT = WithJsonSchema({"type": "integer", "minimum": 0, "maximum": 100})
_OBJECT_START = re.compile(r'\{\s*"')
_PERCENT = re.compile(r"(\d{1,3}(?:\.\d+)?|\.\d+)\s*(%?)")


class Fields(BaseModel):
    """One JSON object of an answer. A key that is missing reaches its validator as None."""

    @model_validator(mode="before")
    @classmethod
    def _with_every_key(cls, given: object) -> object:
        keys = (field.alias or name for name, field in cls.model_fields.items())
        return dict.fromkeys(keys) | given if isinstance(given, dict) else given

    @classmethod
    def strict_schema(cls) -> Json:
        """Returns a schema with every key required and no references, as all providers accept."""
        properties = {f.alias or name: _schema_of(f) for name, f in cls.model_fields.items()}
        return strict_object(properties)

    @classmethod
    def read(cls, found: Json, worded: Callable[[str, str | None], str] | None = None) -> Self:
        """Validates a reply's JSON object, and returns it as an instance of this class.

        Raises InvalidReply with the first fault under every key, since the model gets only one
        chance to repair its reply. `worded` may write each message from the key and its fault. The
        fault is None if pydantic itself refused the value, as it does when an object is missing.
        """
        try:
            return cls.model_validate(found)
        except ValidationError as invalid:
            faults: dict[str, str] = {}
            for error in invalid.errors():
                key = str(error["loc"][0]) if error["loc"] else ""
                fault = error.get("ctx", {}).get("error")
                plain = str(fault or f'"{key}": {error["msg"]}')
                faults.setdefault(key, worded(key, fault and str(fault)) if worded else plain)
            raise InvalidReply("; ".join(faults.values())) from None


def strict_object(properties: Json) -> Json:
    """Returns the schema of an object that has all of these properties, and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _schema_of(field: FieldInfo) -> Json:
    for mark in field.metadata:
        if isinstance(mark, WithJsonSchema):
            return dict(mark.json_schema or {})
    if isinstance(field.annotation, type) and issubclass(field.annotation, Fields):
        return field.annotation.strict_schema()
    kind: Any = field.annotation
    return TypeAdapter(kind).json_schema()


class Form(ABC, Generic[T]):
    """One shape of answer: the schema that a model is given, and the reader of its reply.

    An invalid reply is followed by one request for repair, unless `repairable` is False.
    """

    repairable: ClassVar[bool] = True

    @abstractmethod
    def schema(self) -> Json: ...

    @abstractmethod
    def read(self, text: str) -> T | None:
        """Returns the answer in a reply, or None if the model declined. Raises InvalidReply."""

    # A subclass needs the next three methods only if ensembles, researchers or bots answer it.

    def pooled(self, answers: Sequence[T], pool: Callable[[Sequence[float]], float]) -> T:
        """Combines an ensemble's answers into one. `pool` merges several probabilities into one."""
        raise NotImplementedError

    def to_data(self, answer: T) -> Json:
        """Returns the answer as the JSON that a bot would send: `{"forecasts": [{"id", ...}]}`."""
        raise NotImplementedError

    def from_data(self, data: Json) -> T:
        """Reads an answer from a bot's JSON, reversing `to_data`. Raises InvalidReply."""
        raise NotImplementedError


def repair(request: Request, invalid: Answer[Any]) -> Request:
    """Returns the follow-up request that tells the model why its reply was invalid.

    The invalid reply is quoted back only if the model's context window has room for it.
    """
    ask_again = {"role": "user", "content": REPAIR.format(problem=invalid.error)}
    quoted = {"role": "assistant", "content": (invalid.reply or "(empty)")[:MAX_QUOTED_CHARS]}
    messages = [*request.messages, quoted, ask_again]
    model = request.model
    if model.window and prices.message_tokens(messages) + model.output_limit > model.window:
        messages = [*request.messages, ask_again]
    return replace(request, key=f"{request.key}/repair", messages=messages)


def short_text(limit: int) -> tuple[BeforeValidator, WithJsonSchema]:
    """Returns the annotations for a text field that is cut to `limit` characters, never refused."""
    schema = WithJsonSchema({"type": "string", "maxLength": limit})
    return BeforeValidator(lambda value: clipped(value, limit)), schema


def clipped(value: object, limit: int) -> str:
    """Returns the text with API keys redacted and cut to `limit`, or "" if it is not text."""
    return redact(value).strip()[:limit] if isinstance(value, str) else ""


def entries(data: Json, ids: Collection[str]) -> dict[str, Json]:
    """Returns the "forecasts" of a bot's answer by id.

    Raises InvalidReply unless there is exactly one for each of `ids`, and no other.
    """
    given = data.get("forecasts")
    if not isinstance(given, list) or not all(isinstance(entry, dict) for entry in given):
        raise InvalidReply(f'"forecasts" must be a list of objects, not {given!r:.60}')
    found: dict[str, Json] = {}
    for entry in given:
        name = str(entry.get("id"))
        if name not in ids:
            raise InvalidReply(f"it answered {name!r:.60}, which is not one of its markets")
        if name in found:
            raise InvalidReply(f"it answered {name} twice")
        found[name] = entry
    if skipped := [name for name in ids if name not in found]:
        raise InvalidReply(f"it skipped {', '.join(skipped)}")
    return {name: found[name] for name in ids}


def percent(value: object, name: str) -> float:
    """Reads a percent from 0 to 100, given as a number or as text.

    Raises InvalidReply for anything else, and for a value such as 0.5 that could be a fraction.
    """
    found = _PERCENT.fullmatch(str(value).strip())
    if not found or float(found[1]) > 100:
        raise InvalidReply(f"{name} must be one number from 0 to 100, not {value!r:.30}")
    number = float(found[1])
    if 0 < number < 1 and not found[2]:
        raise InvalidReply(f"{number} could be a fraction or a percent; give a whole percent")
    if number == 1 and "." in found[1] and not found[2]:
        raise InvalidReply(f"1.0 could mean certainty or 1%; give {name} as 100 or as 1")
    return number


def json_answer(text: str, keys: Collection[str]) -> Json:
    """Returns the last JSON object in the text that has any of `keys`, or raises InvalidReply.

    Code fences and reasoning around the object are ignored.
    """
    if len(text) > MAX_REPLY_CHARS:
        raise InvalidReply(f"the reply is longer than {MAX_REPLY_CHARS:,} characters")
    decoder = json.JSONDecoder(strict=False)
    answer = None
    position = 0
    for _ in range(MAX_CANDIDATES):
        if not (start := _OBJECT_START.search(text, position)):
            break
        position = start.end()
        try:
            found, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            continue
        if any(key in found for key in keys):
            answer = found
            position = end
    if answer is None:
        raise InvalidReply("there is no complete JSON object with the required keys")
    return dict(answer)
