"""Records the latest success and failure of each job, source, worker and other running part."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from sqlmodel import Session, col, select

from modelrank.config.secrets import redact
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Health

Kind = Literal["job", "source", "worker", "files", "wakeup", "refusal"]
HEARTBEAT_GRACE = timedelta(minutes=1)


def report(
    session: Session,
    kind: Kind,
    name: str,
    now: datetime,
    *,
    error: str | None = None,
    detail: dict[str, Any] | None = None,
) -> None:
    """Records a success, or a failure if `error` is given. `detail` replaces the stored detail."""
    lock(session, f"health:{kind}:{name}")
    row = session.get(Health, (kind, name)) or Health(kind=kind, name=name)
    if error is None:
        row.ok_at = now
    else:
        row.failed_at, row.error = now, redact(error)[:1000]
    if detail is not None:
        row.detail = detail
    session.add(row)


def reports(session: Session, kind: Kind) -> Sequence[Health]:
    """Returns the rows of one kind, in the order of their names."""
    return session.exec(select(Health).where(Health.kind == kind).order_by(Health.name)).all()


def forget_failed_jobs(session: Session, *, but: Collection[str]) -> None:
    """Deletes the failures of all jobs except those named in `but`.

    A job that was turned off never succeeds again, so it would otherwise show as failing for good.
    """
    for row in reports(session, "job"):
        if row.name not in but and is_failing(row):
            session.delete(row)


def live_workers(session: Session, now: datetime) -> list[str]:
    """Returns the names of the workers that have sent a heartbeat within `HEARTBEAT_GRACE`."""
    beating = col(Health.kind) == "worker", col(Health.ok_at) > now - HEARTBEAT_GRACE
    return sorted(session.scalars(select(col(Health.name)).where(*beating)))


def running_since(session: Session, now: datetime) -> datetime | None:
    """Returns when the oldest of the live workers started, or None if no worker is live."""
    beating = col(Health.kind) == "worker", col(Health.ok_at) > now - HEARTBEAT_GRACE
    details = session.scalars(select(col(Health.detail)).where(*beating))
    starts = [datetime.fromisoformat(detail["began"]) for detail in details]
    return min(starts, default=None)


def is_failing(row: Health | None) -> bool:
    """Returns whether the latest report in this row was a failure."""
    return bool(row and row.failed_at and (row.ok_at is None or row.ok_at < row.failed_at))
