"""Copies every table of one ledger into another, on either database."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Insert, Table, func, select, sql
from sqlmodel import Session

from modelrank.config.errors import ModelRankError
from modelrank.ledger import schema
from modelrank.ledger.seal import row_digest
from modelrank.ledger.tables.columns import Document, Prose

BATCH = 1000


def copy_ledger(source: Session, target: Session) -> int:
    """Copies every row into an empty ledger, verifies the copy, and returns the number of rows.

    The scheduler's own tables are not copied, since they are rebuilt from ours.
    """
    tables = schema.metadata().sorted_tables
    _claim_empty(target, tables)
    copied = 0
    for table in tables:
        checksum = 0
        for rows in _batches(source, table):
            target.execute(_exact_insert(table), rows)
            checksum += _checksum(rows)
            copied += len(rows)
        if checksum != sum(map(_checksum, _batches(target, table))):
            raise ModelRankError(f"The copy of {table.name} differs from it. Nothing was kept.")
        _advance_sequence(target, table)
    return copied


def _exact_insert(table: Table) -> Insert:
    """Returns an insert that stores text unredacted, since changed rows would no longer match their
    stored hashes.
    """
    columns = [
        sql.column(x.name, x.type.impl_instance if isinstance(x.type, Prose | Document) else x.type)
        for x in table.c
    ]
    return sql.table(table.name, *columns).insert()


def _claim_empty(target: Session, tables: Sequence[Table]) -> None:
    connection = target.connection()
    if any(target.execute(select(table).limit(1)).first() for table in tables):
        url = connection.engine.url
        place = url.database if connection.dialect.name == "sqlite" else url
        raise ModelRankError(
            f"{place} already holds a ledger, and none is ever overwritten. "
            "Use an empty home or database."
        )


def _batches(session: Session, table: Table) -> Iterator[list[dict[str, Any]]]:
    query = select(table).order_by(*table.primary_key)
    found = session.execute(query, execution_options={"yield_per": BATCH}).mappings()
    return ([dict(row) for row in rows] for rows in found.partitions(BATCH))


def _checksum(rows: list[dict[str, Any]]) -> int:
    """Returns the sum of the rows' digests, which does not depend on the order of the rows.

    That matters because SQLite and PostgreSQL sort text differently.
    """
    return sum(int(row_digest(row), 16) for row in rows)


def _advance_sequence(target: Session, table: Table) -> None:
    serial = table.autoincrement_column
    if serial is not None and target.connection().dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        target.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))
