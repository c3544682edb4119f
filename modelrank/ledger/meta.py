"""Single facts about a ledger: whether it is live or a replay, and how far a replay has come."""

from datetime import datetime
from typing import Literal

from sqlalchemy import bindparam
from sqlmodel import Session, select

from modelrank.config.errors import ModelRankError
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Meta

Kind = Literal["live", "replay"]
_VALUE = select(Meta.value).where(Meta.key == bindparam("key"))


def get(session: Session, key: str) -> str | None:
    return session.exec(_VALUE, params={"key": key}).first()


def put(session: Session, key: str, value: str) -> None:
    session.merge(Meta(key=key, value=value))


def check_kind(session: Session, kind: Kind) -> None:
    """Raises an error if the ledger is live and `kind` is a replay, or the other way round."""
    current = get(session, "kind")
    if current == "live" and kind == "replay":
        raise ModelRankError("This ledger is live, and a replay never enters one. Add --into DIR.")
    if current == "replay" and kind == "live":
        raise ModelRankError("This ledger holds a replay. Give live work another --home.")


def claim(session: Session, kind: Kind) -> None:
    """Marks an unused ledger as live or a replay for good, so that the two never mix."""
    lock(session, "roster")
    check_kind(session, kind)
    put(session, "kind", kind)


def replay_time(session: Session) -> datetime | None:
    """Returns the time that a replay has reached, or None in a live ledger."""
    value = get(session, "clock")
    return datetime.fromisoformat(value) if value else None


def is_paused(session: Session) -> bool:
    return get(session, "paused") == "true"
