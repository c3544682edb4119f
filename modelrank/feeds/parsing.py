"""Numbers and times as people type them. Each reader raises ValueError with what to do."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import partial

from modelrank.feeds.zones import UnclearZone, split_zone

# How R, pandas, databases and spreadsheets write an empty cell.
MISSING = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"])
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.\-])(\d{1,2})\2(\d{4}|\d{2})(?!\d)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '\u00a0\u202f])\d{3}(\1\d{3})*([.,]\d+)?")
# As vendors write times: "05-PM", "17-00-00" and "202403011700".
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
    """With plain letters and digits for the full-width ones that East Asian keyboards type."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def number(text: str, *, decimal_comma: bool | None = None) -> float:
    """`decimal_comma` says what "1,234" means, where the rest of the file has settled that."""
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
    """From 0 to 1, or a percentage with its sign."""
    text = narrow(text)
    bare = text.strip().removesuffix("%")
    value = number(bare.replace(",", "."))
    if bare != text.strip():
        value = float(f"{value / 100:.15g}")
    if not 0 <= value <= 1:
        raise ValueError(f'"{text}" is not between 0 and 1. Write 0.65 or 65%.')
    return value


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """Whether dates such as 03/04/2026 put the day first, if the others of a file settle it."""
    orders = {_own_order(found) for text in texts if (found := _NUMERIC_DATE.match(text))} - {None}
    return orders.pop() if len(orders) == 1 else None


def _own_order(date: re.Match[str]) -> bool | None:
    if int(date[3]) > 12:
        return False
    return True if int(date[1]) > 12 or date[2] == "." else None


def time(text: str, *, day_first: bool | None = None) -> datetime:
    """In UTC, which is also what a time without a zone is taken to be."""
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
        # Seconds, or their thousandths, millionths or billionths, since 1970; the sizes differ.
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
    """A name such as "CST" must pass neither as UTC nor as the host's zone.

    Joined to an offset, as in "CST-6", it would have dateutil reverse the sign.
    """
    if name and (seconds is None or re.search(rf"{name}[+-]", text)):
        raise UnclearZone(f"has an unknown or ambiguous time zone, {name}")
    return seconds


def composed(name: str) -> str:
    """One spelling of a name, however its accents are stored and however wide its letters."""
    return unicodedata.normalize("NFC", narrow(name))


def case_twins(kind: str, names: Iterable[str]) -> list[str]:
    """A warning, if names differ only in letter case or a last stop. They may be one, or two."""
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
    """Keep a spreadsheet from running text as a formula."""
    return f"'{text}" if text.lstrip("'").startswith(_FORMULA_STARTS) else text


def undefuse(text: str) -> str:
    return text[1:] if text[:1] == "'" and text.lstrip("'").startswith(_FORMULA_STARTS) else text
