"""Reads API keys from the environment, and redacts them from what is stored, logged or shown.

A *key* is the value of a variable that the settings name, or whose name ends like a secret's, or a
secret written in a model's `params`. Each key is replaced with "[redacted]". A password or a
token inside a web address is replaced too, whoever it belongs to. The same pass
replaces half a surrogate pair, which no encoder accepts. Redact a text before shortening it, as
`excerpt` does, since part of a key may not be recognized.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

REDACTED = "[redacted]"
# Matches the end of a secret variable's name. It may be numbered, as in API_KEY_2, and Amazon's is
# AWS_BEARER_TOKEN_BEDROCK.
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)(_?\d+|_BEDROCK)?$")
_SECRET_PARAMETER = re.compile(
    r"api[_-]?key|secret|password|authorization|(ad|access|auth|session)[_-]token", re.I
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s:@\"]*:[^/\s\"]+(?=@)")
# A parameter such as "key" or "sig" is often harmless, so only a long value counts as a secret.
# News sites mark their links with names like "referrer_sig", so "sig" must be the whole name.
# A closing bracket or a full stop after the address belongs to the sentence, and is kept.
_URL_PARAMETER = re.compile(
    r"([?&;][\w-]{0,30}(?:(?:api[_-]?key|password|passwd|pwd|secret|token)="
    r"|(?:key|auth|(?<![\w-])sig|signature)=(?=[\w%+/.-]{16})))[^&\s\"'<>\\]+(?<![).,;:!?])",
    re.I,
)
# Values such as "none" or "anything" are placeholders. Redacting them would mangle ordinary text.
_PLACEHOLDER = re.compile(r".{0,7}|[a-z]{8,12}")
# This much of a key's start identifies it in a text that somebody else has cut short.
_START = re.compile(r"[\w-]{16}")
_named: set[str] = set()
_written: set[str] = set()
_shared: ContextVar["Redactor | None"] = ContextVar("redactor", default=None)


def holds_a_key(variable: str) -> None:
    """Marks an environment variable as secret, so that its value is redacted from now on."""
    _named.add(variable)
    _shared.set(None)


def note_keys_in(params: Mapping[str, Any]) -> None:
    """Marks the keys among a request's arguments and headers, so that they are redacted too."""
    for name, value in params.items():
        if isinstance(value, Mapping):
            note_keys_in(value)
        elif isinstance(value, str) and _SECRET_PARAMETER.search(name):
            _written.update(value.split()[-1:])  # This leaves out a scheme, such as "Bearer".
            _shared.set(None)


def secret(variable: str) -> str | None:
    """Returns the key in this environment variable, or None, and marks the variable as secret."""
    holds_a_key(variable)
    return os.environ.get(variable, "").strip() or None


@lru_cache(maxsize=1)
def _named_like_secrets(variables: tuple[str, ...]) -> list[str]:
    """Returns the variables whose names end like a secret's."""
    return [name for name in variables if _SECRET_VARIABLE.search(name)]


class Redactor:
    """Redacts keys from text or JSON. It reads the environment once, so it suits many texts."""

    def __init__(self) -> None:
        names = _named.union(_named_like_secrets(tuple(os.environ)))
        values = {os.environ.get(name, "").strip() for name in names} | _written
        keys = (value for value in values if not _PLACEHOLDER.fullmatch(value))
        self._keys = sorted(keys, key=len, reverse=True)
        self._starts = [found[0] for key in self._keys if (found := _START.match(key))]

    def text(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, REDACTED)
        for start in self._starts:
            if start in text:
                text = re.sub(re.escape(start) + r"[\w-]*", REDACTED, text)
        if "@" in text:
            text = _URL_LOGIN.sub(REDACTED, text)
        if "=" in text:
            text = _URL_PARAMETER.sub(rf"\1{REDACTED}", text)
        return text if text.isascii() else text.encode(errors="replace").decode()

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(str(name)): self.value(each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(each) for each in value]
        return self.text(value) if isinstance(value, str) else value


@contextmanager
def reading_keys_once() -> Iterator[None]:
    """Makes `redact` and `redacted` share one reading of the environment for a short block.

    Marking a new key within the block ends the sharing, since that reading does not have the key.
    """
    token = _shared.set(Redactor())
    try:
        yield
    finally:
        _shared.reset(token)


def _redactor() -> Redactor:
    return _shared.get() or Redactor()


def redact(text: str) -> str:
    """Returns the text with API keys redacted, and any half of a surrogate pair replaced."""
    return _redactor().text(text)


def excerpt(value: object, chars: int = 60) -> str:
    """Returns the start of a value's `repr`, to quote in an error. Keys are redacted first."""
    return redact(repr(value))[:chars]


def redacted(value: Any) -> Any:
    """Returns a JSON value with API keys redacted from all of its strings.

    Call this before encoding the value, since JSON's escapes could keep a key from being found.
    """
    return _redactor().value(value)
