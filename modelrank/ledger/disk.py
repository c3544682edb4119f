"""Measures how large the ledger is, and how fast it grows."""

import shutil
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from sqlmodel import Session, func, select

from modelrank.config.clock import DAY
from modelrank.ledger import meta

SAMPLES_KEPT = 8


@dataclass(frozen=True)
class Disk:
    """The ledger's size, its daily growth, and the free space on its disk.

    `bytes_per_day` is None until a sample is an hour old. `free_bytes` is None on PostgreSQL, whose
    disk may be another machine's.
    """

    ledger_bytes: int
    bytes_per_day: float | None
    free_bytes: int | None


def read_disk(session: Session, now: datetime) -> Disk:
    size = _size(session)
    samples = _samples(session)
    growth = None
    if samples and now - samples[0][0] >= timedelta(hours=1):
        growth = (size - samples[0][1]) / ((now - samples[0][0]) / DAY)
    url = session.connection().engine.url
    if url.get_backend_name() != "sqlite":
        return Disk(size, growth, None)
    return Disk(size, growth, shutil.disk_usage(Path(url.database or "").parent).free)


def sample_size(session: Session, now: datetime) -> None:
    """Records the ledger's size at most once a day, and keeps the last week's samples."""
    samples = _samples(session)
    if not samples or now - samples[-1][0] >= DAY:
        kept = [*samples, (now, _size(session))][-SAMPLES_KEPT:]
        meta.put(session, "sizes", " ".join(f"{time.isoformat()}={size}" for time, size in kept))


def _samples(session: Session) -> list[tuple[datetime, int]]:
    pairs = (sample.split("=") for sample in (meta.get(session, "sizes") or "").split())
    return [(datetime.fromisoformat(time), int(size)) for time, size in pairs]


def _size(session: Session) -> int:
    connection = session.connection()
    if connection.dialect.name == "postgresql":
        return int(session.exec(select(func.pg_database_size(func.current_database()))).one())
    pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(connection.exec_driver_sql(pages).scalar_one())
