"""Opens the ledger, and runs its transactions."""

import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

import tenacity
from sqlalchemy import URL, Engine, Insert, create_engine, event, func, insert, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.orm import class_mapper
from sqlmodel import Session, SQLModel, select

from modelrank.config.clock import SystemClock
from modelrank.config.errors import ModelRankError
from modelrank.config.secrets import reading_keys_once, redact
from modelrank.ledger import schema
from modelrank.ledger.file import LedgerFile, refuse_network_disk
from modelrank.ledger.text_filter import filter_text

T = TypeVar("T")
BATCH = 500
OUTAGE_WAIT_SECONDS = 3600
# With these TCP keepalives, PostgreSQL and its client each notice within a minute that the other's
# machine has gone. Otherwise a dead client's locks would last for hours.
_KEEPALIVES = {"keepalives_idle": "30", "keepalives_interval": "10", "keepalives_count": "3"}


class Ledger:
    """The database, in this release's format.

    An older SQLite ledger is backed up, and then migrated. An older PostgreSQL ledger cannot be
    backed up here and may have other users, so it is migrated only if `upgrade` is set. A
    `temporary` ledger is one process's scratch copy: it needs no backup, and may lie on any disk.

    PostgreSQL ends a transaction that stands idle for `stall_seconds`, if that is above zero, so
    that a frozen process does not keep its locks.
    """

    def __init__(
        self,
        url: str,
        *,
        create: bool = True,
        upgrade: bool = False,
        temporary: bool = False,
        stall_seconds: float = 0,
    ) -> None:
        self.url = _parse(url)
        self._stall_seconds = stall_seconds
        self.place = redact(str(self.url))  # The URL's parameters may hold a password.
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        path = Path(self.url.database or "")
        self.file = LedgerFile(path, create=create) if self.is_sqlite else None
        self.read_only = bool(self.file and self.file.read_only)
        if self.file and not self.read_only and not temporary:
            refuse_network_disk(path)
        self._scratch: TemporaryDirectory[str] | None = None
        self.engine = self._engine(connections=12)
        # SQLite makes writers poll for its lock; threads of one process queue here instead.
        self.writer: AbstractContextManager[Any] = (
            threading.RLock() if self.is_sqlite else nullcontext()
        )
        try:
            self._migrate(create=create, upgrade=upgrade, temporary=temporary)
        except DBAPIError as error:
            raise ModelRankError(f"Cannot open the ledger at {self.place}: {error.orig}") from None

    def _migrate(self, *, create: bool, upgrade: bool, temporary: bool) -> None:
        with self.read() as session:
            found = schema.revision(session.connection())
        if found == schema.revisions()[-1]:
            return
        if found is None and not create:
            raise ModelRankError(f"There is no ledger at {self.place}: it has no tables.")
        if found and not self.is_sqlite and not upgrade:
            raise ModelRankError(
                f"The ledger at {self.place} is from an earlier release, and only `modelrank run` "
                "upgrades it. First stop every worker, and back it up with that release."
            )
        if self.file and self.read_only:
            self._use_a_copy(self.file)
        with self.engine.connect() as connection:
            connection.detach()  # its settings must not reach other transactions
            if self.is_sqlite:
                # SQLite alters a table by dropping and rebuilding it, which foreign keys forbid.
                # They can be turned off only outside a transaction; `upgrade` checks them.
                connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            with Session(connection) as session:
                lock(session, "schema")
                # Another process may have migrated it meanwhile.
                found = schema.revision(connection)
                is_original = not temporary and not self.read_only
                if self.file and is_original and found not in (None, schema.revisions()[-1]):
                    with _keeping_a_copy(self.file):
                        schema.upgrade(connection)
                else:
                    schema.upgrade(connection)
                session.commit()
            connection.commit()

    def _use_a_copy(self, file: LedgerFile) -> None:
        """Switches to a temporary copy, since an old ledger on a read-only disk cannot migrate."""
        self._scratch = TemporaryDirectory(prefix="modelrank-")
        path = Path(self._scratch.name) / "ledger.db"
        file.copy_to(path)
        self.file = LedgerFile(path, create=False)
        self.engine = self.file.engine()

    def _check_file(self) -> None:
        if self.file and not self.file.guarded:
            self.file.check()

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Opens a read transaction, which sees one consistent view and blocks no writer."""
        self._check_file()
        with Session(self.engine) as session:
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN")
            else:
                session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            yield session

    @contextmanager
    def read_to_show(self) -> Iterator[Session]:
        """Opens a transaction like `read`, but redacts secrets that an earlier release stored."""
        with self.read() as session:
            filter_text(session)
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Opens a write transaction, which commits at the end of the block unless that raises.

        Never keep it open across a network call, since it can block every other writer.
        """
        if self.read_only:
            raise ModelRankError(f"The ledger at {self.url.database} or its folder is read-only.")
        self._check_file()
        with (
            self.writer,
            reading_keys_once(),
            Session(self.engine, expire_on_commit=False) as session,
            session.begin(),
        ):
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session

    def spare_engine(self) -> Engine:
        """Returns a second connection pool, for use while a transaction is open on the first."""
        return self._engine(connections=6)

    def _engine(self, connections: int) -> Engine:
        if self.file:
            return self.file.engine()
        return _postgres(self.url, connections, self._stall_seconds)

    def close(self) -> None:
        self.engine.dispose()
        if self._scratch:
            self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def _keeping_a_copy(file: LedgerFile) -> Iterator[None]:
    """Copies the ledger before it is migrated. If the migration fails, the copy is not kept."""
    from modelrank.config.logs import log  # structlog is slow to import, and rarely needed.

    kept = file.path.with_name(f"before-upgrade-{SystemClock().now():%Y%m%dT%H%M%SZ}.db")
    draft = file.path.with_name(".before-upgrade.db")
    try:
        draft.unlink(missing_ok=True)
        try:
            file.copy_to(draft)
        except sqlite3.Error as error:
            raise ModelRankError(
                f"The ledger needs an upgrade, but cannot be copied to {kept} first: {error}."
            ) from None
        yield
        draft.rename(kept)
    finally:
        draft.unlink(missing_ok=True)
    log.warning(f"The ledger was upgraded. A copy that the earlier release can read is at {kept}.")


def lock(session: Session, name: str) -> None:
    """Takes a named lock that lasts until the transaction ends.

    It does nothing on SQLite, where only one write transaction runs at a time anyway.
    """
    if session.get_bind().dialect.name == "postgresql":
        session.exec(select(func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))


def append(session: Session, table: type[SQLModel], rows: Sequence[Mapping[str, Any]]) -> None:
    """Inserts rows in one statement, or holds them back inside `appending_at_the_end`.

    Adding them as ORM objects would cost ten times the CPU, and one statement for each row.
    """
    if not rows:
        return
    if (held := session.info.get("held")) is not None:
        held.setdefault(table, []).extend(rows)
    else:
        session.flush()
        session.connection().execute(_inserting(table), rows)


@cache
def _inserting(table: type[SQLModel]) -> Insert:
    return insert(class_mapper(table).tables[0])


@contextmanager
def appending_at_the_end(session: Session) -> Iterator[None]:
    """Delays every `append` in the block until its end, so that each table needs one statement.

    No query sees the delayed rows until then.
    """
    held = session.info["held"] = {}
    try:
        yield
    finally:
        del session.info["held"]
    for table, rows in held.items():
        append(session, table, rows)


def batches(ids: Sequence[T]) -> Iterator[Sequence[T]]:
    """Splits the ids into batches that are small enough for one SQL statement."""
    return (ids[start : start + BATCH] for start in range(0, len(ids), BATCH))


def patiently(work: Callable[[], T]) -> T:
    """Runs `work`, and retries it for up to an hour after a deadlock or a database outage.

    `work` must be safe to run more than once.
    """
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        wait=tenacity.wait_random_exponential(0.1, max=5),
        stop=tenacity.stop_after_delay(OUTAGE_WAIT_SECONDS),
        before_sleep=_note_wait,
        reraise=True,
    )(work)


def _may_pass(error: BaseException) -> bool:
    """Returns whether a database error may be temporary, such as a lock or a lost connection."""
    if not isinstance(error, DBAPIError):
        return False
    if name := getattr(error.orig, "sqlite_errorname", None):
        return bool(name.startswith(("SQLITE_BUSY", "SQLITE_FULL")))
    return error.connection_invalidated or isinstance(error, OperationalError)


def _note_wait(state: tenacity.RetryCallState) -> None:
    if state.attempt_number == 3 and state.outcome:
        from modelrank.config.logs import log  # structlog is slow to import, and rarely needed.

        log.warning(f"Waiting for the database: {getattr(state.outcome.exception(), 'orig', '')}")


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


def _postgres(url: URL, connections: int, stall_seconds: float) -> Engine:
    engine = create_engine(
        url.set(query={"connect_timeout": "10", **_KEEPALIVES, **url.query}),
        pool_size=connections,
        max_overflow=0,
        pool_timeout=300,
        pool_pre_ping=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.execute("; ".join(f"SET tcp_{k} = {v}" for k, v in _KEEPALIVES.items()))
        if stall_seconds:
            connection.execute(f"SET idle_in_transaction_session_timeout = '{stall_seconds:.0f}s'")
        connection.commit()

    return engine
