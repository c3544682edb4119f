"""Follows a table whose rows are only added, and says which markets its new rows are about.

PostgreSQL gives a row its id before the row is committed, so a lower id can appear after a higher
one. An id that was passed over is a *gap*, and is looked for again at each reading.
"""

from typing import Any

from sqlalchemy import bindparam
from sqlmodel import Session, func, select

from modelrank.ledger.database import batches

# A missing id this far behind the newest row is taken to have been rolled back.
OLDEST_GAP = 20_000


class ChangedMarkets:
    """One reader's place in a table that has the columns `id` and `market`."""

    def __init__(self, table: Any) -> None:
        self._table = table
        self._rows = select(table.id, table.market)
        self._rows_after = self._rows.where(table.id > bindparam("last"))
        self._last: int | None = None
        self._gaps: set[int] = set()

    def read(self, session: Session) -> set[str]:
        """Returns the markets of the rows added since the last call. The first call covers the
        latest `OLDEST_GAP` ids.
        """
        table, gaps = self._table, sorted(self._gaps)
        if self._last is None:
            self._last = max(0, (session.scalar(select(func.max(table.id))) or 0) - OLDEST_GAP)
        found = dict(session.exec(self._rows_after, params={"last": self._last}).all())
        for batch in batches(gaps):
            found.update(session.exec(self._rows.where(table.id.in_(batch))).all())
        newest = max([self._last, *found])
        expected = [*gaps, *range(self._last + 1, newest)]
        self._gaps = {n for n in expected if n not in found and n > newest - OLDEST_GAP}
        self._last = newest
        return set(found.values())
