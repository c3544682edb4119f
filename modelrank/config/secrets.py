"""Reads API keys from the environment, and redacts them from what is stored, logged or shown.

A *key* is the value of a variable that the settings name, or whose name ends like a secret's. To
*strike* a key is to replace it with "[redacted]". A password or a token inside a web address is
struck too, whoever it belongs to. The same pass replaces half a surrogate pair, which no encoder
accepts. Redact a text before shortening it, since part of a key may not be recognized.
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
# Shorter values are placeholders such as "none", and redacting them would mangle ordinary words.
_MIN_LENGTH = 8
# This much of a key's start identifies it in a text that somebody else has cut short.
_START = re.compile(r"[\w-]{16}")
_named: set[str] = set()


def holds_a_key(variable: str) -> None:
    """Marks an environment variable as secret, so that its value is redacted from now on."""
    _named.add(variable)


def secret(variable: str) -> str | None:
    """Returns the key in this environment variable, or None, and marks the variable as secret."""
    holds_a_key(variable)
    return os.environ.get(variable, "").strip() or None


class Redactor:
    """Redacts keys from text or JSON. It reads the environment only once, so it suits
    many texts.
    """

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
    """Returns the text with API keys redacted, and any half of a surrogate pair replaced."""
    return Redactor().text(text)


def redacted(value: Any) -> Any:
    """Returns a JSON value with API keys redacted from all of its strings.

    Call this before encoding the value, since JSON's escapes could keep a key from being found.
    """
    return Redactor().value(value)
