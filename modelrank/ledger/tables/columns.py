"""Column types that behave alike on SQLite and PostgreSQL.

All text is stored through `prose` or `document`, which is where keys are kept out of the ledger.
"""

from typing import Any

from sqlalchemy import JSON, BigInteger, Dialect, Integer, Text, TypeDecorator
from sqlmodel import Field

from modelrank.config.secrets import redact, redacted


class Prose(TypeDecorator[str]):
    """Text from outside. PostgreSQL refuses NUL, and both drivers refuse half a surrogate pair."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and cleaned(value)


def cleaned(text: str) -> str:
    """The text as a `prose` column stores it."""
    return redact(text.replace("\x00", "\ufffd"))


class Document(TypeDecorator[Any]):
    """JSON, whose texts may come from outside."""

    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return value and redacted(value)


def prose(default: str | None = "") -> Any:
    return Field(default=default, sa_type=Prose)


def document(empty: type) -> Any:
    """A JSON column that starts as `empty()`. Assign a new value: edits in place are not saved."""
    # Pydantic reads the signature for each new row, and that of a builtin is slow to read.
    return Field(default_factory=lambda: empty(), sa_type=Document)


def serial() -> Any:
    """A primary key that counts up. SQLite does so only for INTEGER, which is 64 bits there."""
    kind: Any = BigInteger().with_variant(Integer, "sqlite")
    return Field(default=None, primary_key=True, sa_type=kind)
