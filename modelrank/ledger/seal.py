"""Seals rows into a hash chain, so that a later change to any of them can be detected.

A *link* is a hash over the previous link and the next rows of one table. The *head* is the hash of
the newest link. A row's *mark* is the start of its digest. Rows are encoded so that they hash alike
on SQLite and PostgreSQL.
"""

import hashlib
import json
import time
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime
from typing import Any

from sqlalchemy import Table, select, text
from sqlmodel import Session, col, func

from modelrank.config.clock import SystemClock, iso
from modelrank.config.logs import log
from modelrank.ledger import meta, schema
from modelrank.ledger.database import Ledger, lock
from modelrank.ledger.tables.seal import CostCorrection, Seal

ROWS_PER_LINK = 1000
MARK_CHARS = 12
WRITERS_WAIT_SECONDS = 10.0
_WRITERS = text(
    "SELECT virtualtransaction FROM pg_locks WHERE relation = to_regclass(:name) "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) "
    "AND mode = 'RowExclusiveLock' AND granted"
)


def seal(
    ledger: Ledger, only: Collection[str] | None = None, wait: float = WRITERS_WAIT_SECONDS
) -> str | None:
    """Adds the committed rows of every sealed table, or of those in `only`, to the hash chain.
    Returns the chain's newest hash.

    Call it outside any transaction. Any number of workers may do so at once.
    """
    for name, table in sealed_tables().items():
        if only is None or name in only:
            settled = _before_pending(ledger, table, _settled_id(ledger, table, wait))
            while _extend(ledger, table, settled):
                pass
    with ledger.read() as session:
        return head(session)


def head(session: Session) -> str | None:
    """Returns the chain's newest hash, which covers all sealed rows, or None if it is empty."""
    return session.scalar(select(col(Seal.hash)).order_by(col(Seal.id).desc()).limit(1))


def hash_covering(session: Session, table_name: str, row_id: int) -> str | None:
    """Returns the hash with which this row entered the chain, or None if it has not yet."""
    covers = col(Seal.table_name) == table_name, col(Seal.last_id) >= row_id
    query = select(col(Seal.hash)).where(*covers).order_by(col(Seal.last_id)).limit(1)
    return session.scalar(query)


def sealed_tables() -> dict[str, Table]:
    return {k: t for k, t in sorted(schema.metadata().tables.items()) if t.info.get("sealed")}


def last_sealed_id(session: Session, table: Table) -> int:
    query = select(func.max(Seal.last_id)).where(col(Seal.table_name) == table.name)
    return session.scalar(query) or 0


def row_digests(
    session: Session, table: Table, columns: Sequence[str], after: int, through: int
) -> dict[int, str]:
    """Returns, by id, the SHA-256 of each row whose id is above `after` and at most `through`.

    It reads at most one row more than one link of the hash chain can cover, so that an audit
    notices an inserted row.
    """
    in_range = table.c.id > after, table.c.id <= through
    query = select(*(table.c[name] for name in columns)).where(*in_range).order_by(table.c.id)
    rows = [
        dict(zip(columns, r, strict=True)) for r in session.execute(query.limit(ROWS_PER_LINK + 1))
    ]
    if table.name == "calls" and rows:
        originals = _costs_as_recorded(session, after, rows[-1]["id"])
        rows = [row | originals.get(row["id"], {}) for row in rows]
    return {row["id"]: row_digest(row) for row in rows}


def row_digest(row: Mapping[str, Any]) -> str:
    return _digest({name: _plain(value) for name, value in row.items()})


def link_hash(previous: str | None, table_name: str, digests: Mapping[int, str]) -> str:
    return _digest([previous, table_name, list(digests.values())])


def _digest(value: object) -> str:
    encoded = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(encoded.encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value + 0.0  # SQLite does not keep the sign of zero
    if isinstance(value, date):
        return iso(value) if isinstance(value, datetime) else value.isoformat()
    return value.hex() if isinstance(value, bytes) else value


def _costs_as_recorded(session: Session, after: int, through: int) -> dict[int, dict[str, Any]]:
    """Returns, by call id, the original costs of the corrected calls in this range of ids.

    A call is always hashed with its original cost. Each correction is sealed as a row of its own.
    """
    in_range = col(CostCorrection.call_id) > after, col(CostCorrection.call_id) <= through
    newest_first = select(CostCorrection).where(*in_range).order_by(col(CostCorrection.id).desc())
    return {
        row.call_id: {
            "cost_usd": row.old_cost_usd,
            "cost_source": row.old_cost_source,
            "charged_usd": row.old_charged_usd,
        }
        for row in session.scalars(newest_first)
    }


def _settled_id(ledger: Ledger, table: Table, wait: float) -> int:
    """Returns an id at or below which no new row can appear in the table.

    PostgreSQL commits ids out of order. A transaction that drew a lower id than the highest visible
    one holds a lock on the table until it ends, so this waits for the present lock holders, without
    blocking them. It returns 0 if they have not ended after `wait` seconds.
    """
    with ledger.read() as session:
        highest: int = session.scalar(select(func.max(table.c.id))) or 0
        if ledger.is_sqlite or highest <= last_sealed_id(session, table):
            return highest
        deadline = time.monotonic() + wait
        writers = set(session.scalars(_WRITERS, {"name": table.name}))
        while writers and time.monotonic() < deadline:
            time.sleep(0.02)
            writers &= set(session.scalars(_WRITERS, {"name": table.name}))
    if writers:
        log.warning("sealing waits for a long transaction", table=table.name)
    return 0 if writers else highest


def _before_pending(ledger: Ledger, table: Table, through: int) -> int:
    """Returns `through`, lowered to just before the table's first row that may still change."""
    if "pending" not in table.info:
        return through
    with ledger.read() as session:
        query = select(func.min(table.c.id)).where(table.c.status == table.info["pending"])
        first: int | None = session.scalar(query)
    return through if first is None else min(through, first - 1)


def _extend(ledger: Ledger, table: Table, through: int) -> bool:
    """Adds the table's next rows, up to id `through`, to the hash chain as one link. Returns False
    if none remain.

    The rows are hashed before the write transaction begins, so that other writers do not wait.
    """
    columns = sorted(table.c.keys())
    with ledger.read() as session:
        after = last_sealed_id(session, table)
        found = row_digests(session, table, columns, after, through)
    digests = dict(list(found.items())[:ROWS_PER_LINK])
    if not digests:
        return False
    with ledger.write() as session:
        lock(session, "seal")
        if last_sealed_id(session, table) == after:
            link = Seal(
                time=SystemClock().now(),
                table_name=table.name,
                last_id=max(digests),
                hash=link_hash(head(session), table.name, digests),
                columns=columns,
                marks={str(row): digest[:MARK_CHARS] for row, digest in digests.items()},
            )
            session.add(link)
            meta.put(session, "seal", link.hash)
    return True
