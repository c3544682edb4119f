"""Opening the ledger, and its transactions."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL, Engine, create_engine, event, func, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlmodel import Session, select

from modelrank.config.errors import ModelRankError
from modelrank.ledger import schema

SQLITE_WAIT_SECONDS = 120


class Ledger:
    """The database, migrated to this release's format when opened."""

    def __init__(self, url: str, *, create: bool = True) -> None:
        self.url = _parse(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite(self.url, create) if self.is_sqlite else _postgres(self.url)
        # SQLite makes writers poll for its lock; threads of one process queue here instead.
        self.writer: AbstractContextManager[Any] = (
            threading.RLock() if self.is_sqlite else nullcontext()
        )
        try:
            self._migrate()
        except DBAPIError as error:
            raise ModelRankError(f"Cannot open the ledger at {self.url}: {error.orig}") from None

    def _migrate(self) -> None:
        with self.read() as session:
            if schema.is_current(session.connection()):
                return
        with self.write() as session:
            lock(session, "schema")
            schema.upgrade(session.connection())

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view, which blocks no writer."""
        with Session(self.engine) as session:
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN")
            else:
                session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """All or nothing. Never hold it across a network call."""
        with self.writer, Session(self.engine, expire_on_commit=False) as session, session.begin():
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def lock(session: Session, name: str) -> None:
    """Let one write transaction at a time past this point. On SQLite that is already so."""
    if session.get_bind().dialect.name == "postgresql":
        session.exec(select(func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))


def _parse(text: str) -> URL:
    if text.startswith("sqlite:///"):
        # Not parsed as a URL: a folder's name may hold "?" or "%".
        return URL.create("sqlite", database=text.removeprefix("sqlite:///"))
    try:
        url = make_url(text)
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        pass
    raise ModelRankError("The database URL must look like postgresql://user:password@host/name.")


def _postgres(url: URL) -> Engine:
    return create_engine(url, pool_size=5, max_overflow=10, pool_timeout=300, pool_pre_ping=True)


def _sqlite(url: URL, create: bool) -> Engine:
    path = Path(url.database or "")
    if not create and not path.exists():
        raise ModelRankError(f"There is no ledger at {path}. Check --home or MODELRANK_HOME.")
    path.parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(url, max_overflow=-1, connect_args={"timeout": SQLITE_WAIT_SECONDS})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA foreign_keys=ON")

    return engine
