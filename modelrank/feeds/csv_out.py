"""Writing CSV that a spreadsheet opens safely and `feeds.table` reads back."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from modelrank.config.clock import iso
from modelrank.feeds.parsing import defuse


class _Echo:
    def write(self, line: str) -> str:
        return line


def csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    # The writer quotes a lone carriage return only if its own line ending holds one.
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
