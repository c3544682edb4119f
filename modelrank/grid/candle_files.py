"""Reads a folder of candle files, as exchanges and data vendors save them.

Faults and gaps are reported to the user. A missing candle is never filled in.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from modelrank.config.errors import InputError, Problem
from modelrank.config.files import refuse
from modelrank.config.grid import instrument_name
from modelrank.display.formats import count
from modelrank.feeds.columns import MAX_PROBLEMS, Columns, read_columns
from modelrank.grid import cells
from modelrank.grid.calls import Flags
from modelrank.grid.candles import CLOSE, HIGH, LOW, OPEN, CandleSeries, Prices
from modelrank.stats.scores import Floats, Ints

PRICES = ("open", "high", "low", "close")
TIMES = ("open_time", "timestamp", "unix", "unix_timestamp", "datetime", "date", "time")
# This maps the headings that exchanges and vendors use to the column names used here.
ALIASES = {
    **{name[0]: name for name in (*PRICES, "volume", "time")},
    **{f"{name}_price": name for name in PRICES},
    **{f"price_{name}": name for name in PRICES},
    **dict.fromkeys(("time_open", "start_time", "time_period_start"), "open_time"),
    **dict.fromkeys(("date_time", "gmt_time", "date_utc", "time_utc", "datetime_utc"), "datetime"),
    "close_last": "close",
}
GAPS_NAMED = 5
MAX_DECIMALS = 10
# Kraken and BitMEX use these other names for coins.
OTHER_NAMES = {"XBT": "BTC", "XDG": "DOGE"}
_NAME = re.compile(
    r"(?<![a-z0-9])([a-z0-9]{1,20}(?:[-_ ](?:usdt|usdc|usd))?)[-_ .]"
    r"([1-9]\d?(?:min|m|h)|1(?:d|w|mo))(?![a-z0-9])",
    re.IGNORECASE,
)
_BARE_ROW = re.compile(r'\s*"?(?:\d{10,16}|\d{4}-\d\d-\d\d[^,;\t|]*?)"?([,;\t|])')
_STACKED_HEADER = re.compile(
    r"""^[ "]*price[ "]*(?P<headings>[,;\t|].*)\n
    (?:\W*ticker\b.*\n)?
    \W*date(?:time)?(?:[ "]*[,;\t|]){2}.*$""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


@dataclass
class CandleFolder:
    """The candles read, by instrument, with `remarks` on what is missing or was left out."""

    prices: dict[str, Prices] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _File:
    """The candles of one file, with the line number of each.

    `saved` is when the file was saved, in seconds since 1970.
    """

    path: Path
    lines: Ints
    series: CandleSeries
    saved: float


def read_candles(
    path: Path, wanted: Collection[str], now: int, beside: Path | None = None
) -> CandleFolder:
    """Reads the candles of the `wanted` instruments from a folder or a single file.

    Candles that had not closed by `now` are left out. `beside` is a file to skip, such as a file of
    forecasts kept in the same folder. Raises InputError with the faults of all the files.
    """
    folder, problems = CandleFolder(), []
    files: dict[tuple[str, str], list[_File]] = defaultdict(list)
    listed = _listed(path, beside, folder.remarks)
    names = _instruments({name for _, name, _ in listed}, wanted, folder.remarks)
    for file, name, timeframe in listed:
        instrument = names[name]
        try:
            if instrument in wanted:
                read = _read(file, name, timeframe, folder.remarks)
                files[instrument, timeframe].append(_finished(read, now, folder.remarks))
        except InputError as error:
            problems += error.problems
    for (instrument, timeframe), parts in files.items():
        series = _merged(parts, problems, folder.remarks)
        if len(series):
            folder.prices.setdefault(instrument, Prices({})).supplied[timeframe] = series
            folder.remarks += name_gaps(instrument, series)
    if problems:
        raise InputError(problems)
    return folder


def name_gaps(instrument: str, series: CandleSeries) -> list[str]:
    """Returns a remark for each of the series' first few gaps, and one that counts the rest."""
    gaps = series.gaps()
    name = f"{instrument} {series.timeframe}"
    named = [
        f"{name}: a gap of {count(length, 'missing candle')} from {cells.stamp(start)}."
        for start, length in gaps[:GAPS_NAMED]
    ]
    if len(gaps) > GAPS_NAMED:
        named.append(f"{name}: {len(gaps) - GAPS_NAMED:,} more gaps.")
    return named


def _listed(path: Path, beside: Path | None, remarks: list[str]) -> list[tuple[Path, str, str]]:
    """Returns each candle file at `path`, with the instrument and timeframe in its name."""
    if not path.exists():
        raise refuse(path, None, "there is no such folder of candles.")
    found = []
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        is_table = file.suffix.lower() in (".csv", ".tsv", ".txt") and file.name[0] != "."
        if not is_table or (beside and file.resolve() == beside.resolve()):
            continue
        if (named := _NAME.search(file.stem)) and (timeframe := _timeframe(named[2])):
            found.append((file, instrument_name(named[1]), timeframe))
        else:
            remarks.append(f"{file}: skipped, since it is not named like BTCUSDT_1h.csv.")
    if not found:
        raise refuse(path, None, "holds no candle file. Name each like BTCUSDT_1h.csv.")
    return found


def _instruments(names: set[str], wanted: Collection[str], remarks: list[str]) -> dict[str, str]:
    """Maps each name found in the folder to the instrument that it is read as, such as XBT to BTC.

    If a wanted instrument has no file, a remark lists the names that went unused.
    """
    read_as = {name: name for name in names}
    for other, usual in OTHER_NAMES.items():
        if other in names and other not in wanted and usual in wanted and usual not in names:
            read_as[other] = usual
            remarks.append(f"The candles of {other} are read as {usual}.")
    unwanted = sorted(name for name in names if read_as[name] not in wanted)
    if unwanted and not set(wanted) <= set(read_as.values()):
        remarks.append(f"Passed over, since nothing asks for them: {', '.join(unwanted)}.")
    return read_as


def _timeframe(text: str) -> str | None:
    """Returns the standard name of a timeframe, or None if its candles do not divide a day evenly.

    Weeks and months are also allowed. "1M" and "1mo" mean a month, while "1m" means a minute.
    """
    if text == cells.MONTH or text.lower() == "1mo":
        return cells.MONTH
    name = text.lower().removesuffix("in")
    name = {"60m": "1h", "24h": "1d"}.get(name, name)
    return name if name == "1w" or cells.DAY % cells.length(name) == 0 else None


def _binance_header(start: str) -> str | None:
    """Returns a header for a file that begins with a bare row of data, and None for any other.

    Binance's dumps and ccxt's rows have no header, and start with time, open, high, low, close and
    volume. `start` is the beginning of the file's text.
    """
    if not (row := _BARE_ROW.match(start)) or re.search(r"(?i)\bclose\b", start):
        return None
    width = start.strip().partition("\n")[0].count(row[1]) + 1
    return row[1].join(["open_time", *PRICES, "volume", *["unused"] * (width - 6)])


def _one_header(start: str) -> str:
    """Returns the beginning of a file with yfinance's stacked header rows merged into one.

    In such a file the column of times is headed "Price", and is named only in the last header row.
    Blank lines replace the removed rows, so that line numbers stay right.
    """
    return _STACKED_HEADER.sub(
        lambda rows: "datetime" + rows["headings"] + "\n" * rows[0].count("\n"), start, count=1
    )


def _read(path: Path, instrument: str, timeframe: str, remarks: list[str]) -> _File:
    volumes = "volume", f"volume_{instrument.lower()}", "vol"
    table = read_columns(
        path,
        PRICES,
        TIMES + volumes,
        ALIASES,
        missing_header=_binance_header,
        mend_header=_one_header,
    )
    when = next((name for name in TIMES if name in table.texts), None)
    if when is None:
        raise refuse(path, table.header_line, "no column named timestamp, open_time or date.")
    if when == "date" and "time" in table.texts:
        table.join_clock("date", "time")
    # Some sites keep a row without prices for a candle that they lack. The row is dropped here, and
    # later reported as a gap.
    table.drop(np.all([table.blank(name) for name in PRICES], axis=0))
    time = table.need(table.seconds(when))
    saved = path.stat().st_mtime
    if (quote := _live_quote(timeframe, time)).any():
        saved = time[quote][0]
        remarks.append(
            f"{path}:{table.lines[quote][0]}: the row of {cells.stamp(saved)} is the price when "
            "the file was saved, not a candle, and is left out."
        )
        table.drop(quote)
        time = time[~quote]
    columns = [table.need(table.numbers(name)) for name in PRICES]
    volume = np.full(len(time), np.nan)
    if name := next((name for name in volumes if name in table.texts), None):
        volume = table.numbers(name).values
    table.check()
    if not len(time):
        remarks.append(f"{path}: has no candles under its header.")
    values = np.column_stack([*columns, volume])
    _check(table, timeframe, time, values)
    ends = values[:, [OPEN, CLOSE]]
    astray = (ends.max(axis=1) > values[:, HIGH]) | (ends.min(axis=1) < values[:, LOW])
    if astray.any():
        remarks.append(
            f"{path}:{table.lines[astray][0]}: the open or close lies outside the high and low "
            f"({astray.sum():,} in this file). Such candles are used as they stand."
        )
    return _File(path, table.lines, CandleSeries(timeframe, time, values), saved)


def _live_quote(timeframe: str, time: Ints) -> Flags:
    """Flags the newest row if it is the price at the moment of saving, and not a candle.

    That is so if it is the only row whose time is not a candle's opening time. A row stamped at a
    candle's last second is not flagged, so that it is reported as a fault.
    """
    astray = ~cells.opens_a_candle(timeframe, time)
    newest = time == time.max(initial=0)
    alone = np.array_equal(astray, newest) and not newest.all()
    quote: Flags = astray & ~cells.opens_a_candle(timeframe, time + 1) & alone
    return quote


def _check(table: Columns, timeframe: str, time: Ints, values: Floats) -> None:
    def cell(column: str, row: int) -> str:
        return f"{table.headings[column]} {table.text(column, row)}"

    table.complain(
        values[:, HIGH] < values[:, LOW],
        lambda row: f"{cell('high', row)} is below {cell('low', row)}.",
    )
    table.complain(values[:, : CLOSE + 1].min(axis=1) <= 0, lambda _: "a price is not above zero.")
    table.complain(
        ~cells.opens_a_candle(timeframe, time),
        lambda row: (
            f"no {timeframe} candle opens at {cells.stamp(time[row])}. Stamp each candle at its "
            "open, in UTC, and check the timeframe in the file's name."
        ),
    )
    table.check()


def _finished(file: _File, now: int, remarks: list[str]) -> _File:
    """Drops the candles that are not closed by `now`, or were open when the file was saved."""
    series, saved = file.series, file.saved
    last = series.time == series.time.max(initial=0)
    unfinished = (series.end > now) | (last & (series.time <= saved) & (saved < series.end))
    if unfinished.any():
        first = np.flatnonzero(unfinished)[np.argmin(series.time[unfinished])]
        later = f", with {unfinished.sum() - 1:,} after it" if unfinished.sum() > 1 else ""
        remarks.append(
            f"{file.path}:{file.lines[first]}: the candle of {cells.stamp(series.time[first])} "
            f"is unfinished and is left out{later}."
        )
    return _File(file.path, file.lines[~unfinished], series[~unfinished], saved)


def _merged(files: list[_File], problems: list[Problem], remarks: list[str]) -> CandleSeries:
    """Merges the files of one instrument and timeframe into one series, in order of time.

    Of rows for the same candle, the one with the most decimals is kept. Rows that differ by more
    than rounding are added to `problems`.
    """
    time = np.concatenate([file.series.time for file in files])
    values = np.concatenate([file.series.values for file in files])
    lines = np.concatenate([file.lines for file in files])
    source = np.repeat(np.arange(len(files)), [len(file.lines) for file in files])
    distinct, place, copies = np.unique(time, return_inverse=True, return_counts=True)
    decimals = np.zeros_like(values)
    decimals[copies[place] > 1] = _decimals(values[copies[place] > 1])
    finest_first = np.lexsort((-decimals.sum(axis=1), place))
    kept = finest_first[np.cumsum(copies) - copies]
    other = kept[place]
    gap = np.nan_to_num(np.abs(values - values[other]))
    # The extra 0.0001 allows for a value that lay exactly halfway, and for floating-point error.
    rounding = 0.5001 * 10.0 ** -np.minimum(decimals, decimals[other])
    conflicts = (gap > rounding).any(axis=1)
    for row in np.flatnonzero(conflicts)[:MAX_PROBLEMS]:
        message = (
            f"the candle of {cells.stamp(time[row])} conflicts with its duplicate at "
            f"{files[source[other[row]]].path.name}:{lines[other[row]]}. Remove one."
        )
        problems.append(Problem(files[source[row]].path, int(lines[row]), message))
    if len(rounded := np.flatnonzero(gap.any(axis=1) & ~conflicts)):
        remarks.append(
            f"{files[source[rounded[0]]].path}:{lines[rounded[0]]}: the row repeats another with "
            f"fewer decimals ({len(rounded):,} in this series). The finer rows are used."
        )
    return CandleSeries(files[0].series.timeframe, distinct, values[kept])


def _decimals(values: Floats) -> Floats:
    """Returns how many decimals each value has. A row's prices all get the most that any has."""
    found = np.zeros_like(values)
    for places in range(MAX_DECIMALS):
        found += np.abs(np.round(values, places) - values) > 1e-14 * np.abs(values)
    found[:, : CLOSE + 1] = found[:, : CLOSE + 1].max(axis=1, keepdims=True)
    return found
