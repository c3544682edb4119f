"""The one reader of tables that users bring: any usual separator, a title, empty rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar

from modelrank.config.errors import InputError, Problem
from modelrank.config.files import MB, read_text, refuse
from modelrank.feeds import parsing

MAX_BYTES = 256 * MB
HEADER_WITHIN_LINES = 50
SEPARATORS = ",;\t|"
T = TypeVar("T")


@dataclass
class Table:
    """Rows under known column names. Problems gather here until `check` raises them all."""

    path: Path
    columns: dict[str, int]
    lines: list[int] = field(default_factory=list)
    records: list[list[str]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def __iter__(self) -> Iterator["Row"]:
        return (Row(self, *pair) for pair in zip(self.lines, self.records, strict=True))

    def check(self) -> None:
        if self.problems:
            raise InputError(self.problems)

    @cached_property
    def day_first(self) -> bool | None:
        return parsing.day_comes_first(cell.strip() for record in self.records for cell in record)

    @cached_property
    def decimal_comma(self) -> bool | None:
        """Settled by numbers whose mark cannot be a thousands separator."""
        plain = re.compile(r"\s*-?(?:0([.,])\d+|[\d.,]*\d([.,])(?:\d{1,2}|\d{4,}))\s*")
        found = (plain.fullmatch(cell) for record in self.records for cell in record)
        marks = {m[1] or m[2] for m in found if m and m[0].count(m[1] or m[2]) == 1}
        return marks == {","} if len(marks) == 1 else None


@dataclass(slots=True)
class Row:
    table: Table
    line: int
    record: list[str]

    def text(self, column: str) -> str:
        index = self.table.columns.get(column, len(self.record))
        return parsing.undefuse(self.record[index].strip()) if index < len(self.record) else ""

    def given(self, column: str) -> str:
        """The text of a column that may be left empty, where "NA" means just that."""
        text = self.text(column)
        return "" if text in parsing.MISSING else text

    def complain(self, message: str) -> None:
        self.table.problems.append(Problem(self.table.path, self.line, message))

    def read(self, column: str, parse: Callable[[str], T], *, required: bool = True) -> T | None:
        """None for an empty cell or a bad one; the latter is noted as a problem."""
        text = self.text(column) if required else self.given(column)
        if not text:
            if required:
                self.complain(f"{column} is empty. Fill it in.")
            return None
        try:
            return parse(text)
        except ValueError as error:
            self.complain(f"{column} {error}")
            return None

    def number(self, column: str, *, required: bool = True) -> float | None:
        comma = self.table.decimal_comma
        return self.read(
            column, lambda t: parsing.number(t, decimal_comma=comma), required=required
        )

    def time(self, column: str, *, required: bool = True) -> datetime | None:
        order = self.table.day_first
        return self.read(column, lambda t: parsing.time(t, day_first=order), required=required)


def column_name(heading: str) -> str:
    """ "Closes At", "closes-at" and "closesAt" are all closes_at."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", heading.strip())
    return re.sub(r"[\W_]+", "_", words.lower()).strip("_")


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> Table:
    text = read_text(path, MAX_BYTES)
    separator, header_line, names = find_header(path, text, required, aliases or {})
    table = Table(path, column_places(path, header_line, names, (*required, *optional)))
    body = islice(io.StringIO(text), header_line - 1, None)
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    line = header_line
    try:
        header = next(reader)
        line += 1
        for record in reader:
            add_record(table, line, record, header)
            line = header_line + reader.line_num
    except csv.Error as error:
        table.problems.append(Problem(path, line, f"{error}. Look for a quote left open."))
    return table


def column_places(
    path: Path, header_line: int, names: list[str], wanted: Sequence[str]
) -> dict[str, int]:
    for name in wanted:
        if names.count(name) > 1:
            raise refuse(path, header_line, f'two columns are named "{name}". Remove one.')
    return {name: names.index(name) for name in wanted if name in names}


def add_record(table: Table, line: int, record: list[str], header: list[str]) -> None:
    if record == header or not "".join(record).strip():
        return
    if "".join(record[len(header) :]).strip():
        advice = "Put quotes around text that holds the separator."
        message = f"has {len(record)} cells under {len(header)} headings. {advice}"
        table.problems.append(Problem(table.path, line, message))
    else:
        table.lines.append(line)
        table.records.append(record)


def find_header(
    path: Path, text: str, required: Sequence[str], aliases: Mapping[str, str]
) -> tuple[str, int, list[str]]:
    """The separator, line and column names of the first line that has every required column."""
    best_line, best_missing = 1, list(required)
    for number, line in enumerate(text[:100_000].split("\n")[:HEADER_WITHIN_LINES], 1):
        for separator in SEPARATORS:
            headings = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [aliases.get(name, name) for name in map(column_name, headings)]
            missing = [name for name in required if name not in names]
            if not missing:
                return separator, number, names
            if len(missing) < len(best_missing):
                best_line, best_missing = number, missing
    advice = f"The header needs: {', '.join(required)}."
    raise refuse(path, best_line, f"no column named {', '.join(best_missing)}. {advice}")
