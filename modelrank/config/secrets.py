"""Keys come from the environment and are struck from whatever is logged or stored."""

import os
import re

_SECRET_ENDINGS = ("KEY", "TOKEN", "SECRET", "PASSWORD")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s:@]*:[^/\s]+(?=@)")
_URL_PARAMETER = re.compile(
    r"([?&;][\w-]{0,30}(?:api[_-]?key|password|passwd|pwd|secret|token)=)[^&\s\"']+", re.I
)
# Shorter values are placeholders such as "none", and striking them would mangle ordinary words.
_MIN_LENGTH = 8
_named: set[str] = set()


def secret(variable: str) -> str | None:
    """Read a key from the environment, and keep it out of logs and the ledger from now on."""
    _named.add(variable)
    return os.environ.get(variable, "").strip() or None


def redact(text: str) -> str:
    for name in os.environ:
        if name in _named or name.endswith(_SECRET_ENDINGS):
            value = os.environ.get(name, "").strip()
            if len(value) >= _MIN_LENGTH:
                text = text.replace(value, "[redacted]")
    return _URL_PARAMETER.sub(r"\1[redacted]", _URL_LOGIN.sub("[redacted]", text))
