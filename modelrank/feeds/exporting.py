"""Writes tables as CSV that a spreadsheet opens safely, and that `feeds.table` reads back."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, ParamSpec

from modelrank.config.clock import iso
from modelrank.config.errors import NotFound
from modelrank.feeds.parsing import defuse

Source = ParamSpec("Source")


@dataclass(frozen=True)
class Export(Generic[Source]):
    """A table that can be exported: its columns, and a function that produces its rows.

    Users may rely on the order of the columns, so add a new one last.
    """

    header: str  # the columns, separated by white space
    rows: Callable[Source, Iterable[Mapping[str, Any]]]
    about: str = ""

    @property
    def columns(self) -> list[str]:
        return self.header.split()

    def lines(self, *args: Source.args, **kwargs: Source.kwargs) -> Iterator[str]:
        return csv_lines(self.columns, self.rows(*args, **kwargs))


def find(name: str, exports: Mapping[str, Export[Source]]) -> Export[Source]:
    if name.lower() not in exports:
        raise NotFound(f'There is no table "{name}". Choose from: {", ".join(exports)}.')
    return exports[name.lower()]


class _Echo:
    """A fake file whose `write` returns the line, so that `csv.writer` hands each line back."""

    def write(self, line: str) -> str:
        return line


def csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    # The writer quotes a cell with a carriage return only if its own line ending holds one. So it
    # keeps its default CRLF, which is replaced by LF afterwards.
    writer = csv.writer(_Echo())
    yield writer.writerow(columns)[:-2] + "\n"
    for row in rows:
        yield writer.writerow([_cell(row.get(name)) for name in columns])[:-2] + "\n"


def _cell(value: object) -> object:
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, datetime):
        return iso(value)
    return defuse(value) if isinstance(value, str) else value
