"""Finding the answer in what a model wrote."""

import json
import re
from collections.abc import Collection
from typing import Any

MAX_REPLY_CHARS = 500_000
MAX_CANDIDATES = 200
_OBJECT_START = re.compile(r'\{\s*"')


class InvalidReply(ValueError):
    """The message says what is wrong, in words that the model is shown when asked again."""


def json_answer(text: str, keys: Collection[str]) -> dict[str, Any]:
    """The last JSON object that has any of `keys`, whatever fences or reasoning surround it."""
    if len(text) > MAX_REPLY_CHARS:
        raise InvalidReply(f"the reply is longer than {MAX_REPLY_CHARS:,} characters")
    decoder, answer, position = json.JSONDecoder(strict=False), None, 0
    for _ in range(MAX_CANDIDATES):
        if not (start := _OBJECT_START.search(text, position)):
            break
        position = start.end()
        try:
            found, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            continue
        if any(key in found for key in keys):
            answer, position = found, end
    if answer is None:
        raise InvalidReply("there is no complete JSON object with the required keys")
    return dict(answer)
