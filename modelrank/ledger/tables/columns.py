"""Column types that behave alike on SQLite and PostgreSQL.

All text is stored through `prose` or `document`, which keep API keys out of the ledger.
"""

from typing import Any

from sqlalchemy import JSON, BigInteger, Dialect, Integer, Text, TypeDecorator
from sqlmodel import Field

from modelrank.config.secrets import redact, redacted


class Prose(TypeDecorator[str]):
    """A column of free text, which is stored with secrets redacted and bad characters replaced.

    PostgreSQL refuses NUL, and both database drivers refuse half a surrogate pair.
    """

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and cleaned(value)


def cleaned(text: str) -> str:
    """Returns the text as a `prose` column stores it: without secrets or NUL characters."""
    return redact(text.replace("\x00", "\ufffd"))


class Document(TypeDecorator[Any]):
    """A JSON column whose strings are stored with secrets redacted."""

    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return value and redacted(value)


def prose(default: str | None = "") -> Any:
    return Field(default=default, sa_type=Prose)


def document(empty: type) -> Any:
    """Declares a JSON column whose default is `empty()`, such as `dict()` or `list()`.

    To change it, assign a new value, since edits in place are not saved.
    """
    # Pydantic inspects the factory's signature for each new row. That is slow for a builtin, so the
    # builtin is wrapped in a lambda.
    return Field(default_factory=lambda: empty(), sa_type=Document)


def serial() -> Any:
    """Declares a 64-bit primary key that counts up. SQLite counts up only for the type INTEGER."""
    kind: Any = BigInteger().with_variant(Integer, "sqlite")
    return Field(default=None, primary_key=True, sa_type=kind)
