"""Reads long tables by the rules of `feeds.table`, but a column at a time, which is faster.

A column stores each distinct text once, and parses it once. Each row holds a *code*, which is the
index of its text among those distinct texts.
"""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelrank.config.errors import InputError, Problem
from modelrank.config.files import read_text
from modelrank.feeds import parsing
from modelrank.feeds.table import CLOCK, MAX_BYTES, TOTALS, Table, add_record, find_header
from modelrank.stats.scores import Ints

CHUNK_ROWS = 2000
MAX_PROBLEMS = 1000
EMPTY = "is empty. Fill it in."
Chunk = tuple[Ints, Sequence[Sequence[str]]]
"""A run of rows, as the line number of each row and the cells of each column."""


@dataclass(frozen=True)
class Parsed:
    """A parsed column. A row marked in `bad` has the value 0 or NaN, and `why(row)` says why."""

    values: NDArray[Any]
    bad: NDArray[np.bool_]
    why: Callable[[int], str]


@dataclass
class Columns:
    """A table stored by column. Problems gather in `problems` until `check` raises them all.

    `texts` holds each column's distinct texts, and `codes` each row's index into them.
    """

    path: Path
    header_line: int
    lines: Ints
    texts: dict[str, list[str]]
    codes: dict[str, Ints]
    headings: dict[str, str]
    problems: list[Problem] = field(default_factory=list)

    def check(self) -> None:
        if self.problems:
            raise InputError(self.problems)

    def text(self, column: str, row: int) -> str:
        return self.texts[column][int(self.codes[column][row])].strip()

    def blank(self, column: str) -> NDArray[np.bool_]:
        """Returns a mask of the rows whose cell is empty, or holds a word such as "NA"."""
        texts = map(str.strip, self.texts[column])
        found = np.array([not text or text in parsing.MISSING for text in texts], bool)
        return found[self.codes[column]]

    def join_clock(self, date: str, clock: str) -> None:
        """Adds each row's time of day to its date, if the column `clock` holds only times."""
        if all(map(CLOCK.fullmatch, self.texts[clock])):
            rows = range(len(self.lines))
            self.texts[date] = [f"{self.text(date, n)} {self.text(clock, n)}" for n in rows]
            self.codes[date] = np.arange(len(rows))

    def drop(self, rows: NDArray[np.bool_]) -> None:
        self.lines = self.lines[~rows]
        self.codes = {name: codes[~rows] for name, codes in self.codes.items()}

    def complain(self, rows: NDArray[np.bool_], why: Callable[[int], str]) -> None:
        for row in np.flatnonzero(rows)[:MAX_PROBLEMS].tolist():
            self.problems.append(Problem(self.path, int(self.lines[row]), why(row)))

    def need(self, parsed: Parsed) -> NDArray[Any]:
        """Returns a parsed column's values, and notes each bad one as a problem."""
        self.complain(parsed.bad, parsed.why)
        return parsed.values

    def read(self, column: str, parse: Callable[[str], float], kind: type = np.int64) -> Parsed:
        """Parses every distinct text of a column, and returns a value for each row.

        `parse` rejects a text by raising a ValueError whose message tells the user what to do.
        """
        texts = self.texts[column]
        codes = self.codes[column]
        faults = {}
        values: NDArray[Any] = np.full(len(texts), np.nan if kind is float else 0, kind)
        for code, text in enumerate(texts):
            try:
                if not text.strip():
                    raise ValueError(EMPTY)
                values[code] = parse(parsing.undefuse(text.strip()))
            except ValueError as error:
                faults[code] = f"{self.headings[column]} {error}"
        bad = np.isin(codes, list(faults))
        return Parsed(values[codes], bad, lambda row: faults[int(codes[row])])

    def numbers(self, column: str, unit: str = "") -> Parsed:
        """Parses a column of numbers, each of which may be followed by `unit`, such as "%"."""
        comma = self._decimal_comma
        texts = self.texts[column]
        if comma is None and "_" not in "".join(texts):
            with suppress(ValueError):
                values = np.array([float(text) if text else np.nan for text in texts])
                if np.isfinite(values).sum() == len(texts) - ("" in texts):
                    found = values[self.codes[column]]
                    empty = f"{self.headings[column]} {EMPTY}"
                    return Parsed(found, np.isnan(found), lambda _: empty)
        return self.read(
            column, lambda text: parsing.number(text.removesuffix(unit), decimal_comma=comma), float
        )

    def seconds(self, column: str) -> Parsed:
        """Parses a column of times into seconds since 1970."""
        order = parsing.day_comes_first(text.strip() for text in self.texts[column])
        return self.read(column, lambda text: int(parsing.time(text, day_first=order).timestamp()))

    @cached_property
    def _decimal_comma(self) -> bool | None:
        if not any("," in "".join(texts) for texts in self.texts.values()):
            return None
        return parsing.uses_decimal_comma(text for texts in self.texts.values() for text in texts)


def read_columns(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    missing_header: Callable[[str], str | None] = lambda text: None,
    mend_header: Callable[[str], str] = lambda text: text,
) -> Columns:
    """Reads the required and optional columns of a table file.

    `mend_header` may rewrite the start of the file, but must keep its number of lines.
    `missing_header` is then given that start, and returns a header line if the file lacks one.
    """
    text = read_text(path, MAX_BYTES)
    start = text[:10_000]
    if (mended := mend_header(start)) != start:
        text = mended + text[len(start) :]
    supplied = missing_header(mended)
    text = f"{supplied}\n{text}" if supplied else text
    table = find_header(path, text, required, optional, aliases or {})
    places = table.columns
    body = text.split("\n")[table.header_line - 1 :]
    header_line = table.header_line - bool(supplied)
    lines = [np.zeros(0, np.int64)]
    known: dict[str, dict[str, int]] = {name: defaultdict(count().__next__) for name in places}
    codes: dict[str, list[Ints]] = {name: [np.zeros(0, np.int64)] for name in places}
    chunks = _quoted_chunks if '"' in text else _plain_chunks
    for numbers, chunk in chunks(table, body, table.separator, header_line):
        lines.append(numbers)
        for name, place in places.items():
            codes[name].append(np.fromiter(map(known[name].__getitem__, chunk[place]), np.int64))
    texts = {name: list(seen) for name, seen in known.items()}
    joined = {name: np.concatenate(parts) for name, parts in codes.items()}
    return Columns(
        path, header_line, np.concatenate(lines), texts, joined, table.headings, table.problems
    )


def _plain_chunks(table: Table, body: list[str], separator: str, first: int) -> Iterator[Chunk]:
    """Yields the rows of a file that has no quotes, in chunks.

    A chunk whose rows all have the header's width is split in one go, which is several times as
    fast as splitting each row.
    """
    header = body[0].split(separator)
    # A row that starts with one of these may be empty, a Markdown rule, a total or a repeated
    # header. Its chunk is then checked row by row.
    not_data = {"", "---", *TOTALS, header[0].strip()}
    for start in range(1, len(body), CHUNK_ROWS):
        rows = body[start : start + CHUNK_ROWS]
        line = first + start
        found = separator.join(rows).split(separator)
        width = len(header)
        even = set(map(str.count, rows, repeat(separator))) == {width - 1}
        if even and not_data.isdisjoint(map(str.strip, found[::width])):
            yield np.arange(line, line + len(rows)), [found[i::width] for i in range(width)]
        else:
            yield from _tidied(table, [row.split(separator) for row in rows], header, line)


def _quoted_chunks(table: Table, body: list[str], separator: str, first: int) -> Iterator[Chunk]:
    reader = csv.reader((f"{row}\n" for row in body), delimiter=separator, skipinitialspace=True)
    line = first
    try:
        header = next(reader)
        line = first + reader.line_num
        # Rows are read a few at a time, or the garbage collector would scan them again and again.
        while records := list(islice(reader, CHUNK_ROWS // 10)):
            yield from _tidied(table, records, header, line)
            line = first + reader.line_num
    except csv.Error as error:
        message = f"{error}. Look for a quote left open, here or a little below."
        table.problems.append(Problem(table.path, line, message))


def _tidied(
    table: Table, records: list[list[str]], header: list[str], line: int
) -> Iterator[Chunk]:
    table.lines, table.records = [], []
    for record in records:
        add_record(table, line, record, header)
        line += 1 + "".join(record).count("\n")
    if table.records:
        padded = [(record + [""] * len(header))[: len(header)] for record in table.records]
        yield np.array(table.lines), list(zip(*padded, strict=True))
