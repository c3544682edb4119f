"""Leaving a model, a source or one request alone for a while, on every worker."""

from collections.abc import Collection
from datetime import datetime, timedelta

from sqlalchemy import bindparam
from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import Session, col, delete, select

from modelrank.ledger.tables.backoffs import Backoff

# However long a service asks for, it is tried again after this.
LONGEST = timedelta(days=1)
_IN_FORCE = select(Backoff).where(
    col(Backoff.key).in_(bindparam("keys")), Backoff.until > bindparam("now")
)


def asked_for(seconds: float | None) -> timedelta:
    return timedelta(seconds=min(seconds or 0.0, LONGEST.total_seconds()))


def begin(session: Session, key: str, until: datetime, reason: str = "", code: str = "") -> None:
    """`reason` is for people. The program acts only on `code`."""
    dialect = sqlite if session.get_bind().dialect.name == "sqlite" else postgresql
    values = {"until": until, "reason": reason, "code": code}
    insert = dialect.insert(Backoff).values(key=key, **values)
    session.execute(insert.on_conflict_do_update(index_elements=["key"], set_=values))


def in_force(session: Session, keys: Collection[str], now: datetime) -> dict[str, Backoff]:
    return {row.key: row for row in session.exec(_IN_FORCE, params={"keys": [*keys], "now": now})}


def end(session: Session, key: str, code: str | None = None) -> None:
    """With a `code`, end it only if it began with that one."""
    ending = delete(Backoff).where(col(Backoff.key) == key)
    session.exec(ending if code is None else ending.where(col(Backoff.code) == code))


def prune(session: Session, now: datetime) -> None:
    session.exec(delete(Backoff).where(col(Backoff.until) <= now))
