"""Reads numbers and times as people type them. A ValueError tells the user how to fix the text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TypeVar

from modelrank.config.clock import EPOCH
from modelrank.feeds.zones import UnclearZone, split_zone

# R, pandas, databases and spreadsheets write these words in place of an empty cell.
MISSING = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"])
TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
T = TypeVar("T")
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.\-])(\d{1,2})\2(\d{4}|\d{2})(?!\d)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '\u00a0\u202f])\d{3}(\1\d{3})*([.,]\d+)?")
# Some data vendors write times as "05-PM", "17-00-00" and "202403011700".
_DASHED_HOUR = re.compile(r"(?<= )(\d\d?)-(?=[AP]M\b)", re.IGNORECASE)
_DASHED_CLOCK = re.compile(r"(?<=\d)[ _T](\d\d)-(\d\d)-(\d\d)$")
_PACKED_TIME = re.compile(r"20\d\d[01]\d[0-3]\d[0-2]\d([0-5]\d){1,2}")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class AmbiguousNumber(ValueError):
    """The text is a number, but could be either of two."""


class NotATime(ValueError):
    """The text is no date or time at all, unlike one that is merely unclear."""


def narrow(text: str) -> str:
    """Returns the text with the full-width characters of East Asian keyboards as plain ASCII."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def number(text: str, *, decimal_comma: bool | None = None) -> float:
    """Reads a number that may have thousands separators, a decimal comma or a dollar sign.

    `decimal_comma` says whether the file uses a comma as its decimal mark. If it is None, a text
    such as "1,234" is refused as ambiguous.
    """
    plain = narrow(text).strip().replace("\u2212", "-").removeprefix("$").strip()
    if grouped := _GROUPED.fullmatch(plain):
        mark, lone = grouped[1], not (grouped[2] or grouped[3])
        if lone and mark == "," and decimal_comma is None:
            whole, point = plain.replace(",", ""), plain.replace(",", ".")
            raise AmbiguousNumber(f'"{text}" is ambiguous. Write {whole} or {point}.')
        if not lone or mark not in ",." or (mark == ",") != bool(decimal_comma):
            plain = plain.replace(mark, "")
    try:
        value = float(plain.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or "_" in plain:
        raise ValueError(f'"{text:.40}" is not a number.')
    return value


def probability(text: str) -> float:
    """Reads a probability that is written from 0 to 1, or as a percentage such as "65%"."""
    text = narrow(text)
    bare = text.strip().removesuffix("%")
    value = number(bare.replace(",", "."))
    if bare != text.strip():
        value = float(f"{value / 100:.15g}")
    if not 0 <= value <= 1:
        raise ValueError(f'"{text}" is not between 0 and 1. Write 0.65 or 65%.')
    return value


def word(known: Mapping[str, T], choices: str, text: str) -> T:
    """Returns what `known` gives for a word in any letter case. An error lists the `choices`."""
    if text.lower() not in known:
        raise ValueError(f'"{text:.40}" is not {choices}.')
    return known[text.lower()]


def truth(text: str) -> bool:
    return word(TRUTHS, "true or false", text)


def uses_decimal_comma(texts: Iterable[str]) -> bool | None:
    """Returns whether a file's numbers have a decimal comma, or None if they do not tell.

    Only numbers whose mark cannot be a thousands separator are considered.
    """
    plain = re.compile(r"\s*-?(?:0([.,])\d+|[\d.,]*\d([.,])(?:\d{1,2}|\d{4,}))\s*")
    found = map(plain.fullmatch, texts)
    marks = {m[1] or m[2] for m in found if m and m[0].count(m[1] or m[2]) == 1}
    return marks == {","} if len(marks) == 1 else None


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """Returns whether a file's dates, such as 03/04/2026, put the day first, or None if unclear."""
    orders = {_own_order(found) for text in texts if (found := _NUMERIC_DATE.match(text))} - {None}
    return orders.pop() if len(orders) == 1 else None


def _own_order(date: re.Match[str]) -> bool | None:
    """Returns whether one date shows by itself that its day comes first, or None if unclear."""
    if int(date[3]) > 12:
        return False
    return True if int(date[1]) > 12 or date[2] == "." else None


def time(text: str, *, day_first: bool | None = None) -> datetime:
    """Reads a date or time, and returns it in UTC. A time without a zone is taken to be in UTC."""
    text = narrow(text).strip()
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
        # Spreadsheets count days from 1900 or from 1904, and the file does not say which.
        raise ValueError(
            f'"{text:.40}" is a spreadsheet\'s day number. Format the column as dates.'
        )
    try:
        parsed = _parse_time(text, day_first)
        parsed = parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except _Ambiguous:
        raise ValueError(
            f'"{text}" could have the day or the month first. Write it as YYYY-MM-DD.'
        ) from None
    except UnclearZone as cause:
        raise ValueError(f'"{text:.60}" {cause}. Give one offset, as in UTC-5.') from None
    except (ValueError, OverflowError):
        raise NotATime(
            f'"{text:.40}" is not a date or time. Write it like 2026-03-31T14:00:00Z.'
        ) from None
    if not 1900 <= parsed.year <= 9000:
        raise ValueError(f'"{text:.40}" is not between the years 1900 and 9000.')
    return parsed


class _Ambiguous(Exception):
    pass


def _parse_time(text: str, day_first: bool | None) -> datetime:
    if re.fullmatch(r"(\d{9,16}|\d{19})(\.\d+)?", text) and not _PACKED_TIME.fullmatch(text):
        # The number counts seconds, milliseconds, microseconds or nanoseconds since 1970. Its size
        # tells which.
        value = float(text[:16] if float(text) > 1e17 else text)
        microseconds_each = 1 if value > 1e14 else 1e3 if value > 1e11 else 1e6
        return EPOCH + timedelta(microseconds=value * microseconds_each)
    text = _DASHED_HOUR.sub(r"\1 ", _DASHED_CLOCK.sub(r" \1:\2:\3", text))
    try:
        if _PACKED_TIME.fullmatch(text):
            text = f"{text[:8]}T{text[8:]}"
        return datetime.fromisoformat(text)
    except ValueError:
        rest, zone = split_zone(text)
        parsed = _parse_spelled(rest, day_first)
        return zone.apply(parsed) if zone else parsed


def _parse_spelled(text: str, day_first: bool | None) -> datetime:
    from dateutil import parser

    date = _NUMERIC_DATE.match(text)
    if date and day_first is None:
        day_first = _own_order(date)
        if day_first is None and int(date[1]) != int(date[3]):
            raise _Ambiguous
    # The parser fills gaps from `default`, so two defaults expose an incomplete date.
    zones = partial(_offset, text)
    first, second = (
        parser.parse(text, default=default, dayfirst=bool(date and day_first), tzinfos=zones)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
    )
    if first != second:
        raise ValueError(text)
    return first


def _offset(text: str, name: str | None, seconds: int | None) -> int | None:
    """Gives dateutil a zone's offset, but refuses a zone name that it would misread.

    A bare name such as "CST" must not be taken for UTC or for this machine's zone. In a name with
    an offset, such as "CST-6", dateutil would reverse the sign.
    """
    if name and (seconds is None or re.search(rf"{name}[+-]", text)):
        raise UnclearZone(f"has an unknown or ambiguous time zone, {name}")
    return seconds


def composed(name: str) -> str:
    """Returns a name in one form, however its accents and full-width letters were typed."""
    return unicodedata.normalize("NFC", narrow(name))


def case_twins(kind: str, names: Iterable[str]) -> list[str]:
    """Returns a warning if two names differ only in letter case or in final punctuation.

    Such names count as different, but the user may have meant them as one.
    """
    first: dict[str, str] = {}
    named = ((first.setdefault(x.casefold().rstrip(".,;"), x), x) for x in dict.fromkeys(names))
    twins = [(one, other) for one, other in named if one != other]
    if not twins:
        return []
    one, other = twins[0]
    how = "letter case" if one.casefold() == other.casefold() else "punctuation"
    more = f" So do {len(twins) - 1:,} more." if len(twins) > 1 else ""
    return [f'Warning: "{one}" and "{other}" differ only in {how}, and count as two {kind}.{more}']


def defuse(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    return f"'{text}" if text.lstrip("'").startswith(_FORMULA_STARTS) else text


def undefuse(text: str) -> str:
    """Removes the apostrophe that `defuse` puts before text that looks like a formula."""
    return text[1:] if text[:1] == "'" and text.lstrip("'").startswith(_FORMULA_STARTS) else text
