"""Cuts a table into pages, newest first.

A page starts after a given row, not at an offset. A late page is therefore as quick as the first,
and new rows do not shift it. Only lists that are short or already in memory have numbered pages.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Path, Query
from sqlalchemy import literal, select, tuple_
from sqlalchemy.orm import defer
from sqlmodel import Session

from modelrank.config.errors import NotFound
from modelrank.leaderboard.selection import Condition

T = TypeVar("T")
PAGE = 50
MAX_ID = 2**63 - 1
MAX_PAGE = 10**6
RowId = Annotated[int, Path(ge=1, le=MAX_ID)]
PageNumber = Annotated[int, Query(alias="page", ge=1, le=MAX_PAGE)]
AfterId = Annotated[
    int | None, Query(ge=1, le=MAX_ID, description="The last id of the page before.")
]


@dataclass(frozen=True)
class RowPage(Generic[T]):
    """One page of rows. `next` is the `after` or the number of the next page, None on the last."""

    rows: Sequence[T]
    next: Any = None


@dataclass(frozen=True)
class SortOrder(Generic[T]):
    """A table, sorted in falling order of `keys`.

    The last key must identify a row. Its value is what a request gives as `after`.
    """

    table: type[T]
    keys: tuple[Any, ...]
    unread: tuple[Any, ...] = ()
    """These long columns are not loaded, since no list shows them."""

    @property
    def falling(self) -> list[Any]:
        return [key.desc() for key in self.keys]

    def older_than(self, session: Session, after: Any, *scope: Condition) -> list[Condition]:
        """Returns SQL conditions for the rows that follow the row whose last key is `after`.

        `scope` helps to find that row, where the last key alone is not unique.
        """
        if after is None:
            return []
        if len(self.keys) == 1:
            return [self.keys[0] < after]
        place = session.execute(select(*self.keys).where(self.keys[-1] == after, *scope)).first()
        if place is None:
            raise NotFound(f'Parameter "after": there is no row "{after}".')
        values = [literal(value, key.type) for key, value in zip(self.keys, place, strict=True)]
        # The first condition follows from the second, but is the one that an index can serve.
        return [self.keys[0] <= place[0], tuple_(*self.keys) < tuple_(*values)]

    def first(self, session: Session, where: Sequence[Condition], limit: int) -> RowPage[T]:
        """Returns the first `limit` rows that meet the conditions, as one page."""
        query = select(self.table).where(*where).order_by(*self.falling).limit(limit + 1)
        rows = session.scalars(query.options(*map(defer, self.unread))).all()
        more = len(rows) > limit
        return RowPage(rows[:limit], getattr(rows[limit - 1], self.keys[-1].key) if more else None)


def numbered_page(rows: Sequence[T], number: int, limit: int = PAGE) -> RowPage[T]:
    """Returns the page of these rows that has this number, counting from 1."""
    end = number * limit
    return RowPage(rows[end - limit : end], number + 1 if len(rows) > end else None)
