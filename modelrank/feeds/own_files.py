"""Reads a user's own notes or table in parts, so that a prompt can hold some of them."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from modelrank.config.files import MB, read_text, refuse
from modelrank.feeds.parsing import MISSING
from modelrank.feeds.table import HEADER_WITHIN_LINES, SEPARATORS, is_markdown

MAX_BYTES = MB
MAX_HEADER_ROWS = 3
NOTES = (".md", ".txt")
TABLES = (".csv", ".tsv")
# A line of notes is split at the end of a sentence, or failing that at a space, past this length.
_PASSAGE = re.compile(
    r"\S.{0,399}$|\S.{0,399}[.!?](?=\s)|\S.{0,399}(?=\s)|\S.{0,399}", re.MULTILINE
)
_FIGURE = re.compile(r"[-+($€£]*\d[\d.,' ]*[%)]?")


@dataclass(frozen=True)
class OwnFile:
    """A user's file, split into `parts`: a table's rows, or passages of notes.

    Only a table has a `header`.
    """

    name: str
    parts: list[str]
    header: str = ""


def read_own_file(path: Path) -> OwnFile:
    if path.suffix.lower() not in NOTES + TABLES:
        raise refuse(path, None, f"must be text, and end in one of: {', '.join(NOTES + TABLES)}.")
    text = read_text(path, MAX_BYTES)
    if "\0" in text:
        raise refuse(path, None, "is not UTF-8 text. Save it again as UTF-8.")
    if path.suffix.lower() in NOTES:
        return OwnFile(path.name, [passage.strip() for passage in _PASSAGE.findall(text)])
    rows = _rows(path, text, max(SEPARATORS, key=lambda mark: _evenness(text, mark)))
    rows = _from_header(rows)
    header = list(map(_line, rows[: _header_rows(rows)]))
    body = [line for line in map(_line, rows) if line not in header]
    return OwnFile(path.name, body, "\n".join(header))


def _evenness(text: str, separator: str) -> tuple[int, bool]:
    """Scores a separator by how many of the first lines it splits into equally many cells.

    A comma loses a tie, since numbers also contain commas.
    """
    lines = [line[:10_000] for line in text.split("\n")[:HEADER_WITHIN_LINES]]
    widths = Counter(len(next(csv.reader([line], delimiter=separator), [])) for line in lines)
    return max((n for width, n in widths.items() if width > 1), default=0), separator != ","


def _rows(path: Path, text: str, separator: str) -> list[list[str]]:
    """Returns a table's rows, without empty rows or the empty cells at the end of a row."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for record in reader:
            cells = [" ".join(cell.split()) for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not is_markdown("".join(cells)):
                rows.append(cells)
    except csv.Error as error:
        raise refuse(path, reader.line_num, f"{error}. Look for a quote left open.") from None
    return rows


def _from_header(rows: list[list[str]]) -> list[list[str]]:
    """Returns the rows from the header on, dropping any title rows above it.

    A title row starts in the first column, and fills no more than half of the columns.
    """
    widths = [len(row) for row in rows[:HEADER_WITHIN_LINES]]
    starts = (n for n, width in enumerate(widths) if 2 * width > max(widths) or not rows[n][0])
    return rows[next(starts, 0) :]


def _header_rows(rows: list[list[str]]) -> int:
    """Returns how many rows the header takes, counting rows of units or subheadings.

    Such a row has words, and no figure, over the columns that hold figures.
    """
    for count in range(1, MAX_HEADER_ROWS):
        row = rows[count : count + 1]
        below = rows[MAX_HEADER_ROWS:HEADER_WITHIN_LINES] or rows[-1:]
        over_figures = [
            cell
            for cells in row
            for n, cell in enumerate(cells)
            if cell and 2 * sum(_has_figure(each, n) for each in below) > len(below)
        ]
        if not over_figures or any(x in MISSING or _FIGURE.fullmatch(x) for x in over_figures):
            return count
    return MAX_HEADER_ROWS


def _has_figure(row: list[str], column: int) -> bool:
    return column < len(row) and bool(_FIGURE.fullmatch(row[column]))


def _line(cells: list[str]) -> str:
    return " | ".join(cells)
