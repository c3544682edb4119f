"""A user's own notes or table, read in parts so that a prompt can hold some of them."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from modelrank.config.files import MB, read_text, refuse
from modelrank.feeds.table import HEADER_WITHIN_LINES, SEPARATORS

MAX_BYTES = MB
NOTES = (".md", ".txt")
TABLES = (".csv", ".tsv")
# A line of notes is split at the end of a sentence, or failing that at a space, past this length.
_PASSAGE = re.compile(
    r"\S.{0,399}$|\S.{0,399}[.!?](?=\s)|\S.{0,399}(?=\s)|\S.{0,399}", re.MULTILINE
)


@dataclass(frozen=True)
class OwnFile:
    """`parts` are a table's rows, or the lines of notes. Only a table has a `header`."""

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
    header, *body = map(_line, _from_header(rows) or [[]])
    return OwnFile(path.name, [row for row in body if row != header], header)


def _evenness(text: str, separator: str) -> tuple[int, bool]:
    """How many of the first lines it splits alike. A comma loses a tie, as numbers hold commas."""
    lines = [line[:10_000] for line in text.split("\n")[:HEADER_WITHIN_LINES]]
    widths = Counter(len(next(csv.reader([line], delimiter=separator), [])) for line in lines)
    return max((n for width, n in widths.items() if width > 1), default=0), separator != ","


def _rows(path: Path, text: str, separator: str) -> list[list[str]]:
    """Without empty rows, or empty cells at the end of a row."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for record in reader:
            cells = [" ".join(cell.split()) for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(cells)
    except csv.Error as error:
        raise refuse(path, reader.line_num, f"{error}. Look for a quote left open.") from None
    return rows


def _from_header(rows: list[list[str]]) -> list[list[str]]:
    """A title fills no more than half of the columns."""
    widths = [len(row) for row in rows[:HEADER_WITHIN_LINES]]
    return rows[next((n for n, width in enumerate(widths) if 2 * width > max(widths)), 0) :]


def _line(cells: list[str]) -> str:
    return " | ".join(cells)
