"""Checks the hash chain, and names the rows that have changed since they were hashed."""

import re
from collections.abc import Iterable, Iterator

from sqlalchemy import Table, select
from sqlmodel import Session, col, func

from modelrank.config.errors import ModelRankError
from modelrank.ledger import meta, seal
from modelrank.ledger.tables.seal import Seal
from modelrank.ledger.tables.snapshots import StoredSnapshot

SHORTEST_HEAD = 12


def read_head(text: str) -> str:
    """Cleans, checks and returns a hash of the chain as a user typed it, whole or shortened."""
    head = text.strip().rstrip(".…").lower()
    if not re.fullmatch(f"[0-9a-f]{{{SHORTEST_HEAD},64}}", head):
        raise ModelRankError(
            f'"{text:.80}" is not a head. Give its 64 hex digits, or the first {SHORTEST_HEAD}.'
        )
    return head


def audit_seal(session: Session, heads: Iterable[str] = ()) -> Iterator[str]:
    """Yields a message for each fault in the hash chain, in the chain's order.

    `heads` are hashes that were once the chain's newest. It is also a fault if the chain lacks one
    of them, or such a hash that the ledger itself has stored.
    """
    tables, reached, previous = seal.sealed_tables(), dict[str, int](), None
    wanted = {*heads, *_published(session)}
    links = select(Seal.__table__).order_by(col(Seal.id))  # type: ignore[attr-defined]
    for row in session.execute(links, execution_options={"yield_per": 100}):
        link = Seal(**row._mapping)
        after = reached.get(link.table_name, 0)
        yield from _link_faults(session, link, tables.get(link.table_name), after, previous)
        reached[link.table_name], previous = link.last_id, link.hash
        wanted -= {link.hash[:length] for length in range(SHORTEST_HEAD, 65)}
    ends = ", ".join(f"{name} row {last}" for name, last in sorted(reached.items()))
    for head in sorted(wanted):
        yield (
            f"head {head} is not in the chain: its end was removed, or it was rebuilt. "
            + (f"It now ends at {ends}." if ends else "It is now empty.")
        )


def unsealed_rows(session: Session) -> int:
    return sum(
        session.scalar(select(func.count()).where(t.c.id > seal.last_sealed_id(session, t))) or 0
        for t in seal.sealed_tables().values()
    )


def _published(session: Session) -> set[str]:
    """Returns the hashes that were noted as the chain's newest: in `meta`, and with each saved copy
    of the leaderboard.
    """
    heads = {meta.get(session, "seal"), *session.scalars(select(col(StoredSnapshot.head)))}
    return {head for head in heads if head}


def _link_faults(
    session: Session, link: Seal, table: Table | None, after: int, previous: str | None
) -> Iterator[str]:
    if table is None or "id" not in link.columns or not set(link.columns) <= set(table.c.keys()):
        yield f"seals row {link.id} was altered: it names an unknown table or column"
        return
    yield from _added_columns(session, link, table, after)
    try:
        digests = seal.row_digests(session, table, link.columns, after, link.last_id)
    except (TypeError, ValueError):
        yield _unreadable(session, link, table, after)
        return
    if seal.link_hash(previous, link.table_name, digests) == link.hash:
        return
    yield from list(_changes(link, digests)) or [
        f"seals row {link.id} does not follow from the link before it: a link was removed, or "
        f"one of {table.name} rows {after + 1} to {link.last_id} was altered along with its mark"
    ]


def _added_columns(session: Session, link: Seal, table: Table, after: int) -> Iterator[str]:
    """Yields a fault for each row of the link with a value in a column that was added later.

    The link's hash does not cover such a column, so the column must stay empty in those rows.
    """
    for column in (column for column in table.c if column.name not in link.columns):
        filled = table.c.id > after, table.c.id <= link.last_id, column.is_not(None)
        for row in session.scalars(select(table.c.id).where(*filled)):
            yield f"{table.name} row {row} was altered: its {column.name} was not sealed"


def _changes(link: Seal, digests: dict[int, str]) -> Iterator[str]:
    marks = {int(row): mark for row, mark in link.marks.items()}
    for row in sorted({*marks, *digests}):
        if row not in digests:
            yield f"{link.table_name} row {row} was removed"
        elif row not in marks:
            yield f"{link.table_name} row {row} was slipped in among sealed rows"
        elif not digests[row].startswith(marks[row]):
            yield f"{link.table_name} row {row} was altered"


def _unreadable(session: Session, link: Seal, table: Table, after: int) -> str:
    """Returns a message that names the link's row whose values can no longer be read.

    SQLite accepts any text in any column, so an edit can leave, say, an invalid time.
    """
    for row in map(int, link.marks):
        try:
            seal.row_digests(session, table, link.columns, row - 1, row)
        except (TypeError, ValueError):
            return f"{table.name} row {row} was altered, and cannot be read"
    return f"a row that cannot be read was slipped in after {table.name} row {after}"
