"""Reads figures and choices as people type them, and checks them against an event's field.

Each reader raises ValueError with a message that says how to correct the text.
"""

from modelrank.arena.catalysts import FieldSpec, Value
from modelrank.feeds.amounts import Unit, amount, in_unit


def typed(spec: FieldSpec, text: str, *, decimal_comma: bool | None = None) -> Value:
    """Reads a value that a person typed for this field, as one of its choices or in its unit."""
    if spec.unit is None:
        return choice(spec, spec.aliases.get(" ".join(text.casefold().split()), text))
    size = Unit.read(spec.unit).size
    grouped = False if size and decimal_comma is None else decimal_comma
    value, given = amount(text, decimal_comma=grouped)
    check_basis(spec, given, text)
    if size and not given.size and value:
        # The field is counted in thousands, millions or more, and the text has no suffix such as M.
        # It is read as a number written out in full, but only if it is too large to be meant in the
        # field's unit.
        if abs(value) < min(10 * size, 1e6):
            example = f"{value:g}K" if size < 1e6 else f"{value:g}B or {value:g}M"
            raise ValueError(f'"{text}" does not say its size. Write it like {example}.')
        value /= size
    return plausible(spec, in_unit(value, given, spec.unit, text), marked=bool(given.kind))


def check_basis(spec: FieldSpec, given: Unit, text: str) -> None:
    if given.basis not in (None, spec.basis or "GAAP"):
        raise ValueError(f'"{text:.40}" is {given.basis}, and this field is not.')


def plausible(spec: FieldSpec, value: float, *, marked: bool) -> float:
    """Returns the value, or raises ValueError if it is out of bounds or may be a fraction.

    A value such as 0.45 in a field of percents is accepted only if it is `marked`, which means that
    it was written with its unit.
    """
    if spec.minimum is not None and value < spec.minimum:
        raise ValueError(f"{value:g} is below {spec.minimum:g} {spec.unit}. Check the unit.")
    if spec.maximum is not None and value > spec.maximum:
        raise ValueError(f"{value:g} is above {spec.maximum:g} {spec.unit}. Check the unit.")
    if spec.fractions_are_mistakes and not marked and 0 < abs(value) < 1:
        advice = f'Write "{value * 100:g}" or "{value:g} {spec.unit}".'
        raise ValueError(f"{value:g} may be meant as {value * 100:g} {spec.unit}. {advice}")
    return value + 0.0


def choice(spec: FieldSpec, text: str) -> str:
    for known in spec.choices:
        if known.casefold() == text.strip().casefold():
            return known
    raise ValueError(f'"{text:.40}" is not one of: {", ".join(spec.choices)}.')
