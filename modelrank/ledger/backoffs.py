"""Backoffs: periods in which no worker contacts a model or a source, or repeats one request.

Each backoff has a *key*, which names what is being left alone.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from sqlalchemy import bindparam
from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import Session, col, delete, select

from modelrank.ledger.tables.backoffs import Backoff

# A service is tried again after this long, even if it asked for a longer wait.
LONGEST = timedelta(days=1)
_IN_FORCE = select(Backoff).where(
    col(Backoff.key).in_(bindparam("keys")), Backoff.until > bindparam("now")
)


def asked_for(seconds: float | None) -> timedelta:
    """Returns the wait that a service asked for, limited to `LONGEST`. None means no wait."""
    return timedelta(seconds=min(seconds or 0.0, LONGEST.total_seconds()))


def begin(session: Session, key: str, until: datetime, reason: str = "", code: str = "") -> None:
    """Starts a backoff for `key`, replacing any earlier one.

    `reason` is shown to people. The program acts only on `code`.
    """
    dialect = sqlite if session.get_bind().dialect.name == "sqlite" else postgresql
    values = {"until": until, "reason": reason, "code": code}
    insert = dialect.insert(Backoff).values(key=key, **values)
    session.execute(insert.on_conflict_do_update(index_elements=["key"], set_=values))


def in_force(session: Session, keys: Collection[str], now: datetime) -> dict[str, Backoff]:
    """Returns, by key, the backoffs for these keys that have not yet ended."""
    return {row.key: row for row in session.exec(_IN_FORCE, params={"keys": [*keys], "now": now})}


def end(session: Session, key: str, code: str | None = None) -> None:
    """Ends the backoff for `key`. If `code` is given, only a backoff with that code is ended."""
    ending = delete(Backoff).where(col(Backoff.key) == key)
    session.exec(ending if code is None else ending.where(col(Backoff.code) == code))


def prune(session: Session, now: datetime) -> None:
    session.exec(delete(Backoff).where(col(Backoff.until) <= now))
