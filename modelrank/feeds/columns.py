"""Long tables, read by the rules of `feeds.table` but a column at a time.

A column keeps each distinct text once, and parses it once.
"""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelrank.config.errors import InputError, Problem
from modelrank.config.files import read_text, refuse
from modelrank.feeds import cells
from modelrank.feeds.table import MAX_BYTES, Table, add_record, find_header

CHUNK_ROWS = 500
MAX_PROBLEMS = 1000
Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Parsed:
    """A value for each row, 0 or NaN where it is `bad`. `why(row)` explains a bad one."""

    values: NDArray[Any]
    bad: NDArray[np.bool_]
    why: Callable[[int], str]


@dataclass
class Columns:
    """Problems gather here until `check` raises them all."""

    path: Path
    header_line: int
    lines: Ints
    texts: dict[str, list[str]]
    codes: dict[str, Ints]
    problems: list[Problem] = field(default_factory=list)

    def check(self) -> None:
        if self.problems:
            raise InputError(self.problems)

    def text(self, column: str, row: int) -> str:
        return self.texts[column][self.codes[column][row]].strip()

    def complain(self, rows: NDArray[np.bool_], why: Callable[[int], str]) -> None:
        for row in np.flatnonzero(rows)[:MAX_PROBLEMS].tolist():
            self.problems.append(Problem(self.path, int(self.lines[row]), why(row)))

    def need(self, parsed: Parsed) -> NDArray[Any]:
        """The values, with every bad one noted as a problem."""
        self.complain(parsed.bad, parsed.why)
        return parsed.values

    def read(self, column: str, parse: Callable[[str], float], kind: type = np.int64) -> Parsed:
        """`parse` raises ValueError with what to do."""
        texts, codes, faults = self.texts[column], self.codes[column], {}
        values: NDArray[Any] = np.full(len(texts), np.nan if kind is float else 0, kind)
        for code, text in enumerate(texts):
            try:
                if not text.strip():
                    raise ValueError("is empty. Fill it in.")
                values[code] = parse(cells.undefuse(text.strip()))
            except ValueError as error:
                faults[code] = f"{column} {error}"
        bad = np.isin(codes, list(faults))
        return Parsed(values[codes], bad, lambda row: faults[int(codes[row])])

    def numbers(self, column: str, unit: str = "") -> Parsed:
        """A number may be followed by `unit`, such as "%"."""
        comma = self._decimal_comma

        def parse(text: str) -> float:
            if comma is None and "_" not in text:
                try:
                    if (value := float(text)) - value == 0:  # finite
                        return value
                except ValueError:
                    pass
            return cells.number(text.removesuffix(unit), decimal_comma=comma)

        return self.read(column, parse, float)

    def seconds(self, column: str) -> Parsed:
        """Times, as seconds since 1970."""
        order = cells.day_comes_first(text.strip() for text in self.texts[column])
        return self.read(column, lambda text: int(cells.time(text, day_first=order).timestamp()))

    @cached_property
    def _decimal_comma(self) -> bool | None:
        if not any("," in "".join(texts) for texts in self.texts.values()):
            return None
        return Table(self.path, {}, records=list(self.texts.values())).decimal_comma


def read_columns(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    missing_header: Callable[[str], str | None] = lambda text: None,
) -> Columns:
    """`missing_header` is shown the file's start, and returns a header line if it needs one."""
    text = read_text(path, MAX_BYTES)
    supplied = missing_header(text[:10_000])
    text = f"{supplied}\n{text}" if supplied else text
    separator, header_line, names = find_header(path, text, required, aliases or {})
    places = {name: names.index(name) for name in (*required, *optional) if name in names}
    for name in places:
        if names.count(name) > 1:
            raise refuse(path, header_line, f'two columns are named "{name}". Remove one.')
    body = text.split("\n")[header_line - 1 :]
    header_line -= bool(supplied)
    table, lines = Table(path, places), [np.zeros(0, np.int64)]
    known: dict[str, dict[str, int]] = {name: defaultdict(count().__next__) for name in places}
    codes: dict[str, list[Ints]] = {name: [np.zeros(0, np.int64)] for name in places}
    for numbers, chunk in _chunks(table, body, separator, header_line):
        lines.append(numbers)
        for name, place in places.items():
            codes[name].append(np.fromiter(map(known[name].__getitem__, chunk[place]), np.int64))
    texts = {name: list(seen) for name, seen in known.items()}
    joined = {name: np.concatenate(parts) for name, parts in codes.items()}
    return Columns(path, header_line, np.concatenate(lines), texts, joined, table.problems)


def _chunks(
    table: Table, body: list[str], separator: str, header_line: int
) -> Iterator[tuple[Ints, list[tuple[str, ...]]]]:
    """The line of each row and the cells of each column, a few hundred rows at a time."""
    lines = (f"{line}\n" for line in body)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = header_line
    try:
        header = next(reader)
        line = header_line + reader.line_num
        while records := list(islice(reader, CHUNK_ROWS)):
            end = header_line + reader.line_num
            if end - line == len(records) and _is_regular(records, header):
                yield np.arange(line, end), list(zip(*records, strict=True))
            else:
                yield from _tidied(table, records, header, line)
            line = end
    except csv.Error as error:
        table.problems.append(Problem(table.path, line, f"{error}. Look for a quote left open."))


def _is_regular(records: list[list[str]], header: list[str]) -> bool:
    if set(map(len, records)) != {len(header)}:
        return False
    return all(cell.strip() and cell != header[0] for cell in {record[0] for record in records})


def _tidied(
    table: Table, records: list[list[str]], header: list[str], line: int
) -> Iterator[tuple[Ints, list[tuple[str, ...]]]]:
    table.lines, table.records = [], []
    for record in records:
        add_record(table, line, record, header)
        line += 1 + "".join(record).count("\n")
    if table.records:
        padded = [(record + [""] * len(header))[: len(header)] for record in table.records]
        yield np.array(table.lines), list(zip(*padded, strict=True))
