"""Reads query results into NumPy arrays in batches, which is far quicker than making objects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, cast, select
from sqlmodel import Session, func

from modelrank.ledger.windows import Span

BATCH = 2000
Arrays = dict[str, Any]


@dataclass(frozen=True)
class FetchedColumn:
    """One column to fetch, with the NumPy type (`kind`) of the values that the driver returns.

    `code`, if it is given, turns each name in the column into a number.
    """

    sql: Any
    kind: Any
    code: Callable[[str], int] | None = None

    def array(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.code:
            return np.fromiter(map(self.code, values.tolist()), np.int64, len(values))
        return values.astype(np.int64) if values.dtype.kind == "M" else values.copy()


class Numbering(dict[str, int]):
    """Numbers names from 0, as they are first looked up."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]


def fetch(
    session: Session, columns: Mapping[str, FetchedColumn], *where: Any, order: Any = None
) -> Arrays:
    query = select(*(column.sql.label(name) for name, column in columns.items()))
    kinds = np.dtype([(name, column.kind) for name, column in columns.items()])
    parts = {name: [column.array(np.empty(0, column.kind))] for name, column in columns.items()}
    with session.connection().execute(query.where(*where).order_by(order)) as result:
        while rows := result.cursor.fetchmany(BATCH):
            batch = np.array(rows, kinds)
            for name, column in columns.items():
                parts[name].append(column.array(batch[name]))
    return {name: np.concatenate(parts.pop(name)) for name in columns}


def time_column(session: Session, time: Any) -> FetchedColumn:
    """Returns a column that reads a time as microseconds. The time must never be NULL."""
    if session.get_bind().dialect.name == "sqlite":
        return FetchedColumn(time, "datetime64[us]")  # stored as text, which NumPy reads fastest
    return FetchedColumn(cast(func.extract("epoch", time) * 1_000_000, BigInteger), np.int64)


def indexes(names: list[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


def during(time: Any, span: Span) -> list[Any]:
    """Returns the SQL conditions that a time lies within the span."""
    after_start = [time >= span.start] if span.start else []
    return [*after_start, time < span.end] if span.end else after_start
