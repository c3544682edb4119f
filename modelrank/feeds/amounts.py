"""Reads figures as people type them, such as "$23,860M" or "(0.12)", and converts their units.

A text that cannot be read raises a ValueError whose message tells the user how to fix it.
"""

import re
from dataclasses import dataclass

from modelrank.feeds import parsing

MAX_CHARS = 200
SIZES = {
    word: size
    for size, words in (
        (1e3, "k thousand thousands"),
        (1e6, "m mm mn mln mil million millions"),
        (1e9, "b bn bln bil billion billions"),
        (1e12, "t tn trn trillion trillions"),
    )
    for word in words.split()
}
_KINDS = {
    "%": r"%|\b(percentage points?|per ?cent|pct|pp)\b",
    "bp": r"\b(basis points?|bps?)\b",
    "USD": r"(\bus)?\$|\b(usd|dollars?)\b",
    "EUR": r"€|\b(eur|euros?)\b",
    "GBP": r"£|\bgbp\b",
}
_BASES = {"adjusted": r"\b(non[- ]?gaap|adjusted|adj)\b\.?", "GAAP": r"\bgaap\b"}
_DIGITS = re.compile(r"[.,]?\d(?:[\d.,]|[ '\u00a0\u202f](?=\d{3}))*(?:e[+-]?\d+)?")
_CONVERSIONS = {("%", "bp"): 100.0, ("bp", "%"): 0.01}


@dataclass(frozen=True)
class Unit:
    """The unit that the words around a number state. A field is None if they do not state it.

    `size` is a multiplier such as 1e6, `kind` is a currency, "%" or "bp", and `basis` is "GAAP" or
    "adjusted". `words` holds any other words.
    """

    size: float | None = None
    kind: str | None = None
    basis: str | None = None
    words: frozenset[str] = frozenset()

    @classmethod
    def read(cls, text: str) -> "Unit":
        basis, rest = _take(_BASES, text.casefold())
        kind, rest = _take(_KINDS, rest)
        words = re.findall(r"[^\s()/+-]+", rest)
        sizes = [word for word in words if word in SIZES][:1]
        size = SIZES[sizes[0]] if sizes else None
        return cls(size, kind, basis, frozenset(w for w in words if w not in sizes))


def _take(patterns: dict[str, str], text: str) -> tuple[str | None, str]:
    """Returns the name of the first pattern that matches, and the text without its matches."""
    for name, pattern in patterns.items():
        if re.search(pattern, text):
            return name, re.sub(pattern, " ", text)
    return None, text


def amount(text: str, *, decimal_comma: bool | None = None) -> tuple[float, Unit]:
    """Returns the one number in a text such as "$23,860M", and the unit written around it."""
    if len(text) > MAX_CHARS:
        raise ValueError(f'"{text:.40}…" is longer than {MAX_CHARS} characters.')
    plain = re.sub("[−–—]", "-", text.strip().casefold())
    numbers = list(_DIGITS.finditer(plain))
    if not numbers:
        raise ValueError(f'"{text:.40}" is not a number.')
    if len(numbers) > 1 or re.search("[<>≤≥±]", plain):
        raise ValueError(f'"{text:.40}" is a range or a bound. Give one figure.')
    before, after = plain[: numbers[0].start()], plain[numbers[0].end() :]
    unit = Unit.read(f"{before} {after}")
    if after.rstrip().endswith(("-", "+")):
        raise ValueError(f'"{text:.40}" has its sign at the end. Give one figure, sign first.')
    # A number written with dollars or a size, as in "$23,860" or "23,860M", is taken to use its
    # comma for thousands.
    if decimal_comma is None and (unit.size or unit.kind == "USD"):
        decimal_comma = False
    value = parsing.number(numbers[0][0], decimal_comma=decimal_comma)
    negative = re.search(r"-(?!gaap)", before) or before.count("(") > before.count(")")
    return -value if negative else value, unit


def in_unit(value: float, given: Unit, unit: str, text: str) -> float:
    """Converts `value` from the unit `given` to `unit`. `text` is quoted if that is impossible.

    A figure that states no size, such as "million", is taken to have the size of `unit`.
    """
    wanted = Unit.read(unit)
    factor = (given.size or wanted.size or 1) / (wanted.size or 1)
    if given.kind not in (None, wanted.kind):
        factor *= _CONVERSIONS.get((given.kind or "", wanted.kind or ""), 0)
    if not factor or given.words - wanted.words or (given.size and wanted.kind in ("%", "bp")):
        raise ValueError(f'"{text:.40}" is not in {unit}.')
    return float(f"{value * factor:.15g}")
