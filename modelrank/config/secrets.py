"""Keys come from the environment, and are struck from whatever is stored, logged or shown.

A key is the value of a variable that the settings name, or whose name ends like a secret's. A
password or a token inside a web address is struck too, whoever it belongs to. The same pass
replaces half a surrogate pair, which no encoder accepts. Strike a text before cutting it short.
"""

import os
import re
from typing import Any

STRUCK = "[redacted]"
_SECRET_ENDINGS = ("KEY", "TOKEN", "SECRET", "PASSWORD")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s:@\"]*:[^/\s\"]+(?=@)")
# A parameter such as "key" or "sig" is often harmless, so only a long value counts as a secret.
_URL_PARAMETER = re.compile(
    r"([?&;][\w-]{0,30}(?:(?:api[_-]?key|password|passwd|pwd|secret|token)="
    r"|(?:key|auth|sig|signature)=(?=[\w%+/.-]{16})))[^&\s\"'<>\\]+",
    re.I,
)
# Shorter values are placeholders such as "none", and striking them would mangle ordinary words.
_MIN_LENGTH = 8
# This much of a key's start identifies it in a text that somebody else has cut short.
_START = re.compile(r"[\w-]{16}")
_named: set[str] = set()


def holds_a_key(variable: str) -> None:
    """Strike this variable's value from now on, whatever the variable is called."""
    _named.add(variable)


def secret(variable: str) -> str | None:
    """The key that this variable holds, or None. It is struck from now on."""
    holds_a_key(variable)
    return os.environ.get(variable, "").strip() or None


class Redactor:
    """Strikes keys from any JSON value. It reads the environment once, so it suits many texts."""

    def __init__(self) -> None:
        names = [name for name in os.environ if name in _named or name.endswith(_SECRET_ENDINGS)]
        values = {os.environ.get(name, "").strip() for name in names}
        self._keys = sorted((x for x in values if len(x) >= _MIN_LENGTH), key=len, reverse=True)
        self._starts = [found[0] for key in self._keys if (found := _START.match(key))]

    def text(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, STRUCK)
        for start in self._starts:
            if start in text:
                text = re.sub(re.escape(start) + r"[\w-]*", STRUCK, text)
        if "@" in text:
            text = _URL_LOGIN.sub(STRUCK, text)
        if "=" in text:
            text = _URL_PARAMETER.sub(rf"\1{STRUCK}", text)
        return text if text.isascii() else text.encode(errors="replace").decode()

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(str(name)): self.value(each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(each) for each in value]
        return self.text(value) if isinstance(value, str) else value


def redact(text: str) -> str:
    """The text without keys, and without half a surrogate pair."""
    return Redactor().text(text)


def redacted(value: Any) -> Any:
    """A JSON value with every text in it redacted. Once encoded, escapes could hide a key."""
    return Redactor().value(value)
