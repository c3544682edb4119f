"""Shortening a ledger's tape where `replay` would refuse it as too large."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from itertools import accumulate, tee
from typing import Any

from modelrank.config.files import MB
from modelrank.config.logs import log
from modelrank.feeds import table
from modelrank.feeds.exporting import csv_lines

Row = dict[str, Any]


def readable(tape: Callable[[], Iterator[Row]], columns: Sequence[str]) -> Iterator[Row]:
    """Yields the whole tape if it is small enough to be read back.

    Otherwise it yields only the calls and the opening prices, from as far back as will fit.
    """
    room = table.MAX_BYTES - len(",".join(columns)) - 1
    if all(total <= room for total in accumulate(_sizes(tape(), columns))):
        yield from tape()
        return
    since = _first_day(_essential(tape()), columns, room)
    log.warning(
        f"The whole tape is over the {table.MAX_BYTES / MB:g} MB that can be read back. This one "
        f"has the forecasts and opening prices since {since}. `export tape --whole` writes all."
    )
    described = set()
    for row in _essential(tape()):
        if row["time"].date() >= since:
            yield row | {"background": ""} if row["id"] in described else row
            described.add(row["id"])


def _sizes(rows: Iterable[Row], columns: Sequence[str]) -> Iterator[int]:
    lines = csv_lines(columns, rows)
    next(lines)  # the header
    return (len(line.encode(errors="replace")) for line in lines)


def _essential(rows: Iterable[Row]) -> Iterator[Row]:
    """Yields only a tape's calls and opening prices, with evidence just once for each panel."""
    opened = set()
    panels = set()
    for row in rows:
        if row.get("panel") and row["wakeup"] not in panels:
            panels.add(row["wakeup"])
        else:
            row["evidence"] = None
        if row.get("model") or row["id"] not in opened:
            yield row
        opened.add(row["id"])


def _first_day(rows: Iterable[Row], columns: Sequence[str], room: int) -> date:
    """Returns the earliest day from which the rows fit in `room` bytes, or else the last day.

    Each market's background is counted once.
    """
    by_day: Counter[date] = Counter()
    latest: dict[str, Row] = {}
    rows, measured = tee(rows)
    bare = (row | {"background": ""} for row in measured)
    for row, size in zip(rows, _sizes(bare, columns), strict=True):
        by_day[row["time"].date()] += size
        latest[row["id"]] = row
    for row, size in zip(latest.values(), _sizes(latest.values(), ["background"]), strict=True):
        by_day[row["time"].date()] += size
    days = sorted(by_day, reverse=True)
    totals = accumulate(by_day[day] for day in days)
    fitting = [day for day, total in zip(days, totals, strict=True) if total <= room]
    return min(fitting, default=days[0])
