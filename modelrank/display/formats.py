"""Writes figures and times as text. `FILTERS` offers most of these functions to the templates."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import partial

from modelrank.config.clock import iso

MISSING = "n/a"


def figure(value: float | None, form: str = ",.0f") -> str:
    """Formats a number with a true minus sign, and with no sign if it rounds to zero."""
    if value is None:
        return MISSING
    text = format(value, form)
    return text.replace("-", "−") if text.strip("+-0.,%") else text.lstrip("+-")


def span(interval: Sequence[float] | None, form: str | Callable[[float], str] = ",.0f") -> str:
    write = partial(figure, form=form) if isinstance(form, str) else form
    return " to ".join(map(write, interval)) if interval else MISSING


def signed(value: float | None) -> str:
    """Formats a number, such as a profit, with a sign, and with one decimal if it is under 10."""
    return figure(value, "+,.1f" if value and abs(value) < 9.95 else "+,.0f")


def compact(value: float | None) -> str:
    """Formats a number with a sign and in a few characters, such as +12.3k."""
    for unit, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value and abs(value) >= max(unit * 0.9995, 9999.5):
            return figure(value / unit, "+#.3g").rstrip(".") + suffix
    return signed(value)


def percent(value: float | None) -> str:
    """Formats a probability as a whole percent, or with one decimal if it is near 0% or 100%."""
    extreme = value is not None and 0 < min(value, 1 - value) < 0.02
    # Rounding first removes floating-point noise, so that a quoted price and the same price
    # computed by the market maker are written alike.
    return figure(value and round(value, 9), ".1%" if extreme else ".0%")


def chance(value: float | None) -> str:
    """Formats an estimated chance as a percent, without ever rounding it up to 100%."""
    return "over 99%" if value and value > 0.99 else figure(value, ".0%")


def score(value: float | None) -> str:
    return figure(value, ".3f")


def dollars(value: float | None) -> str:
    """Formats dollars, with three significant digits under $1, since a call can cost little."""
    if value is None:
        return MISSING
    if value >= 1 or value <= 0:
        return f"${value:,.2f}"
    places = 2 - int(f"{value:.2e}".partition("e")[2])
    whole, _, fraction = f"{value:.{places}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def day(time: datetime | None) -> str:
    return time.astimezone(UTC).date().isoformat() if time else MISSING


def spelled(day: date) -> str:
    """Returns a date with its month spelled out, as in "4 May 2026"."""
    return f"{day.day} {day:%B %Y}"


def minute(time: datetime | None) -> str:
    return f"{day(time)} {time.astimezone(UTC):%H:%M}" if time else MISSING


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 8, total: int | None = None) -> str:
    """Lists the first names, and counts the rest. Give `total` if `names` lacks some of them."""
    more = (total or len(names)) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def tallied(reasons: Counter[str]) -> str:
    """Lists reasons with their counts, the most common first, as in "closed (12), thin (3)"."""
    return ", ".join(f"{reason} ({number:,})" for reason, number in reasons.most_common())


def label(key: str) -> str:
    """Turns a field name such as outcomePrices or end_date into words, such as "End date"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", key).capitalize()


def ranks(best_and_worst: Sequence[int] | None) -> str:
    if best_and_worst is None:
        return MISSING
    best, worst = best_and_worst
    return str(best) if best == worst else f"{best}–{worst}"


def skill(value: float | None) -> str:
    return figure(value, "+.3f")


def fine_skill(value: float | None) -> str:
    """Formats a skill to four decimals, since good models differ only from the third decimal on."""
    return figure(value, "+.4f")


def give_or_take(margin: float | None, write: Callable[[float], str] = signed) -> str:
    return "" if margin is None else f"± {write(margin).lstrip('+')}"


def margin_of(value: float | None, margin: float | None, write: Callable[[float], str]) -> str:
    """Formats a margin as "± 12", or as "too few" if the value has too few results for a margin."""
    return "too few" if margin is None and value is not None else give_or_take(margin, write)


def size(number: float | None) -> str:
    """Formats a number of bytes in the largest unit that fits, such as "1.5 MB"."""
    for unit, name in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if number and abs(number) >= unit:
            return f"{figure(number / unit, ',.1f')} {name}"
    return MISSING if number is None else f"{figure(number)} bytes"


def duration(span: timedelta) -> str:
    seconds = abs(span.total_seconds())
    for length, unit in ((86_400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= 2 * length:
            return count(int(seconds // length), unit)
    return count(int(seconds), "second")


FILTERS: dict[str, Callable[..., str]] = {
    write.__name__: write
    for write in (
        *(figure, span, signed, compact, percent, score, skill, fine_skill, ranks, dollars, size),
        *(day, minute, duration, iso, listed, label),
    )
} | {"counted": count}
