"""Reads the tables that users bring, with any usual separator, a title, or empty rows."""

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
# This matches a time of day without its date, or an empty cell.
CLOCK = re.compile(r"\s*(\d\d?:\d\d.*|\d\d? ?[AaPp][Mm].*)?")
TOTALS = frozenset(["Total", "TOTAL", "Totals", "Grand Total"])
_UNIT = re.compile(r"\s*([-$€£%]|USDT?|UTC|[(\[][^\d]{1,20}[)\]])?\s*")
T = TypeVar("T")


@dataclass
class Table:
    """Rows under known column names. Problems gather here until `check` raises them all.

    `names` holds the name of every column in the file. `columns` gives the position of each one
    that was asked for, and `headings` what the file itself calls it, for messages.
    """

    path: Path
    separator: str
    header_line: int
    names: list[str]
    columns: dict[str, int] = field(default_factory=dict)
    headings: dict[str, str] = field(default_factory=dict)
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
        return parsing.uses_decimal_comma(cell for record in self.records for cell in record)


@dataclass(slots=True)
class Row:
    table: Table
    line: int
    record: list[str]

    def text(self, column: str) -> str:
        index = self.table.columns.get(column, len(self.record))
        cell = self.record[index] if index < len(self.record) else ""
        return parsing.undefuse(cell.replace("\xa0", " ").strip())

    def given(self, column: str) -> str:
        """Returns the text of an optional cell, or "" if it holds a word such as "NA"."""
        text = self.text(column)
        return "" if text in parsing.MISSING else text

    def heading(self, column: str) -> str:
        return self.table.headings.get(column, column)

    def complain(self, message: str) -> None:
        self.table.problems.append(Problem(self.table.path, self.line, message))

    def read(self, column: str, parse: Callable[[str], T], *, required: bool = True) -> T | None:
        """Returns a cell's parsed value, or None if the cell is empty or cannot be parsed.

        A bad cell is noted as a problem, and so is an empty one if it is `required`.
        """
        text = self.text(column) if required else self.given(column)
        if not text:
            if required:
                self.complain(f"{self.heading(column)} is empty. Fill it in.")
            return None
        try:
            return parse(text)
        except ValueError as error:
            self.complain(f"{self.heading(column)} {error}")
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
    """Returns a heading in snake case, so that "Closes At" and "closesAt" give closes_at."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", parsing.narrow(heading).strip())
    return re.sub(r"[\W_]+", "_", words.lower()).strip("_")


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> Table:
    text = read_text(path, MAX_BYTES)
    table = find_header(path, text, required, optional, aliases or {})
    header_line = table.header_line
    body = islice(io.StringIO(text), header_line - 1, None)
    reader = csv.reader(body, delimiter=table.separator, skipinitialspace=True)
    line = header_line
    try:
        header = next(reader)
        line += 1
        for record in reader:
            add_record(table, line, record, header)
            line = header_line + reader.line_num
    except csv.Error as error:
        table.problems.append(Problem(path, line, f"{error}. Look for a quote left open."))
    if "time" in table.columns and "date" in table.names:
        _join_dates(table, table.names.index("date"), table.columns["time"])
    return table


def _join_dates(table: Table, date: int, time: int) -> None:
    """Puts each row's date, from a column of its own, in front of its bare time of day."""
    for record in table.records:
        record += [""] * (max(date, time) + 1 - len(record))
        if CLOCK.fullmatch(record[time]):
            record[time] = f"{record[date].strip()} {record[time].strip()}"


def add_record(table: Table, line: int, record: list[str], header: list[str]) -> None:
    """Adds a row to the table, or notes a problem if it has more cells than the header.

    Empty rows, repeated headers, Markdown rules, and rows of units or totals are skipped.
    """
    whole = "".join(record)
    if record == header or not whole.strip() or is_markdown(whole):
        return
    if _is_units(record) or _is_total(record):
        return
    if "".join(record[len(header) :]).strip():
        advice = "Put quotes around text that holds the separator."
        message = f"has {len(record)} cells under {len(header)} headings. {advice}"
        table.problems.append(Problem(table.path, line, message))
    else:
        table.lines.append(line)
        table.records.append(record)


def _is_units(record: list[str]) -> bool:
    """Returns whether a row holds only units, such as "$" or "(UTC)" under the headings."""
    return all(map(_UNIT.fullmatch, record))


def _is_total(record: list[str]) -> bool:
    """Returns whether a row is a line of totals that a spreadsheet put under the data."""
    return record[0].strip() in TOTALS and not any(map(str.isalpha, "".join(record[1:])))


def is_markdown(line: str) -> bool:
    """Returns whether a line is a Markdown fence, or the rule under a Markdown table's header."""
    bare = line.strip()
    return bare.startswith("```") or ("---" in bare and not bare.strip("-:| "))


def find_header(
    path: Path,
    text: str,
    required: Sequence[str],
    optional: Sequence[str],
    aliases: Mapping[str, str],
) -> Table:
    """Returns a table with no rows yet, whose header is the first line with every required column.

    `aliases` maps other headings to column names. An alias is used only if that name is absent.
    If no line will do, this raises an `InputError`.
    """
    best_line, best_missing = 1, list(required)
    for number, line in enumerate(text[:100_000].split("\n")[:HEADER_WITHIN_LINES], 1):
        for separator in SEPARATORS:
            headings = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            own = list(map(column_name, headings))
            names = [x if aliases.get(x) in own else aliases.get(x, x) for x in own]
            missing = [name for name in required if name not in names]
            if not missing:
                table = Table(path, separator, number, names)
                _place_columns(table, [*required, *optional], [x.strip() for x in headings])
                return table
            if len(missing) < len(best_missing):
                best_line, best_missing = number, missing
    advice = f"The header needs: {', '.join(required)}."
    raise refuse(path, best_line, f"no column named {', '.join(best_missing)}. {advice}")


def _place_columns(table: Table, wanted: Sequence[str], headings: Sequence[str]) -> None:
    """Notes where each wanted column is, and refuses a header that has one of them twice."""
    for name in wanted:
        places = [place for place, each in enumerate(table.names) if each == name]
        if len(places) > 1:
            both = " and ".join(dict.fromkeys(f'"{headings[place]}"' for place in places))
            raise refuse(
                table.path, table.header_line, f"two columns are named {both}. Remove one."
            )
        if places:
            table.columns[name] = places[0]
            table.headings[name] = headings[places[0]]
