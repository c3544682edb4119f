"""Reads a user's file, and turns a failed validation into problems with their lines."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from modelrank.config.errors import InputError, Problem, did_you_mean

MB = 1_000_000
Location = Sequence[int | str]
# Python refuses to read or write a number of some thousands of digits.
_ENDLESS_NUMBER = re.compile(r"(?<![\w\"'])\d[\da-fA-Fxo_]{1000}")
M = TypeVar("M", bound=BaseModel)


def read_text(path: Path, max_bytes: int) -> str:
    """Returns a UTF-8 file's text with Unix line endings, or raises an `InputError` saying why."""
    try:
        # A device or a pipe states no size, so the reading itself is bounded.
        with path.open("rb") as file:
            if path.stat().st_size > max_bytes or len(data := file.read(max_bytes + 1)) > max_bytes:
                raise refuse(path, None, f"is larger than the limit of {max_bytes / MB:g} MB.")
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise refuse(path, line, "is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise refuse(path, None, f"cannot be read: {error.strerror}.") from None


def as_typed(text: str) -> str:
    """Returns the text without invisible differences that pasting or an editor brings in.

    It normalizes Unicode, and removes non-breaking spaces and spaces at the ends of lines.
    """
    plain = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return "\n".join(line.rstrip() for line in plain.split("\n"))


def refuse(path: Path, line: int | None, message: str) -> InputError:
    return InputError([Problem(path, line, message)])


def read_toml(path: Path, model: type[M]) -> M:
    text = read_text(path, MB)
    if number := _ENDLESS_NUMBER.search(text):
        raise refuse(path, text.count("\n", 0, number.start()) + 1, "the number is far too long.")
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        found = re.search(r"at line (\d+)", str(error))
        line = int(found[1]) if found else text.rstrip("\n").count("\n") + 1
        raise refuse(path, line, f"not valid TOML: {error}. {_advice(text, line)}") from None
    except RecursionError:
        raise refuse(path, None, "is nested too deeply.") from None
    return validate(model, data, path, lambda location: toml_line(text, location))


def _advice(text: str, line: int) -> str:
    """Returns advice for a line that is not valid TOML.

    Text pasted from a web page or a word processor can look right but hold wrong characters.
    """
    written = text.split("\n")[line - 1]
    if written.lstrip().startswith("```"):
        return "The line is a Markdown fence. Remove it, and the one that closes it."
    if pasted := re.search("[\u00a0\u200b\u2018\u2019\u201c\u201d]", written):
        name = unicodedata.name(pasted[0]).lower()
        return f"The line holds a {name}. Type it again with plain spaces and straight quotes."
    return "Text needs quotes; numbers, true and false take none."


def validate(model: type[M], data: object, path: Path, line: Callable[[Location], int]) -> M:
    """Returns `data` as a `model`, or raises an `InputError` that gives each fault's line."""
    try:
        return model.model_validate(data, context={"folder": path.absolute().parent})
    except ValidationError as failure:
        raise InputError(
            Problem(path, line(error["loc"]), _explain(model, dict(error)))
            for error in failure.errors()
        ) from None


def toml_line(text: str, location: Location) -> int:
    """Returns the line of the key or table that shares the longest prefix with `location`."""
    table: list[int | str] = []
    counts: dict[str, int] = {}
    best, best_line = 0, 1
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*(\[\[?)([\w.\-\" ]+)\]", line):
            here = table = [*_key_parts(header[2])]
            if header[1] == "[[":
                counts[header[2]] = counts.get(header[2], -1) + 1
                table.append(counts[header[2]])
        elif key := re.match(r"\s*([\w.\-\" ]+)=", line):
            here = [*table, *_key_parts(key[1])]
        else:
            continue
        shared = min(len(here), len(location))
        if shared > best and here[:shared] == list(location[:shared]):
            best, best_line = shared, number
    return best_line


def _key_parts(key: str) -> list[str]:
    return [part.strip(' "') for part in key.split(".")]


def _explain(model: type[BaseModel], error: dict[str, Any]) -> str:
    """Rewrites one of pydantic's errors as a sentence that tells the user what to change."""
    name = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "missing":
        return f"{name} is missing. Add it."
    if error["type"] == "extra_forbidden":
        known = _fields_at(model, error["loc"][:-1])
        typed = str(error["loc"][-1]).lower()
        advice = did_you_mean(typed, known) or f"Use one of: {', '.join(known)}."
        return f"{name} is not a known key. {advice}"
    if error["type"] == "value_error":
        return f"{name} {error['ctx']['error']}".strip()
    wanted = error["msg"].removeprefix("Input ")
    return f"{name or 'the content'} {wanted[0].lower()}{wanted[1:]}, not {error['input']!r:.60}."


def _fields_at(model: type[BaseModel], location: Location) -> list[str]:
    """Returns the keys that the table at `location` may have."""
    for part in location:
        if isinstance(part, str) and part in model.model_fields:
            annotation = model.model_fields[part].annotation
            for kind in (annotation, *get_args(annotation)):
                if isinstance(kind, type) and issubclass(kind, BaseModel):
                    model = kind
    return list(model.model_fields)
