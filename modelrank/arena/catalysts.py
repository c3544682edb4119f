"""Loads the *catalyst types*: files that say what to predict for a kind of event, like earnings."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from modelrank.config.errors import InputError, Problem
from modelrank.config.files import read_toml
from modelrank.config.section import Section
from modelrank.feeds.table import column_name

BUNDLED = Path(__file__).parent / "types"
FOLDER = "catalysts"
REQUIRED_KEYS = ("type", "time", "title")
OPTIONAL_KEYS = ("id", "description", "fields", "scales")
EVENT_KEYS = REQUIRED_KEYS + OPTIONAL_KEYS
PLACEHOLDER = re.compile(r"\{(\w+)\}")
Value = float | str


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", text) or text == "rationale":
        raise ValueError('must be a lower-case name such as "gross_margin", and not "rationale".')
    return text


Name = Annotated[str, AfterValidator(_name)]
MEASURES = {
    "sec": ("revenue", "eps", "gross_margin"),
    "fred": ("level", "change", "percent_change", "annual_percent_change"),
    "fomc": ("decision", "change_bp"),
    "openfda": ("approval",),
}


class Origin(Section):
    """Where a field's true value is published."""

    feed: Literal["sec", "fred", "fomc", "openfda"]
    measure: str
    series: str | None = None
    digits: int | None = Field(default=None, ge=0, le=9)

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.measure not in MEASURES[self.feed]:
            raise ValueError(f"needs a measure among: {', '.join(MEASURES[self.feed])}.")
        if (self.feed == "fred") != (self.series is not None):
            raise ValueError('takes a series when, and only when, its feed is "fred".')
        return self


class FieldSpec(Section):
    """One field to predict, which is either numeric or a choice among named outcomes.

    A numeric field has a `unit` and a `scale`, which is the points lost for each unit of error.
    """

    name: Name
    description: str = Field(min_length=1, max_length=1000)
    unit: str | None = Field(default=None, max_length=60)
    scale: PositiveFloat | None = None
    minimum: float | None = None
    maximum: float | None = None
    whole: bool = False
    fractions_are_mistakes: bool = False
    basis: Literal["GAAP", "adjusted"] | None = None
    choices: tuple[str, ...] = ()
    choices_from: Name | None = None
    aliases: dict[str, str] = Field(default_factory=dict)
    variants: tuple[Name, ...] = ()
    source: Origin | None = None

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        is_numeric = not (self.choices or self.choices_from)
        if (self.unit is not None) != is_numeric or (self.scale is not None) != is_numeric:
            raise ValueError(f'"{self.name}" needs either a unit and a scale, or choices.')
        if set(self.aliases.values()) - set(self.choices):
            raise ValueError(f'"{self.name}" has an alias for something not among its choices.')
        if self.minimum is not None and self.maximum is not None and self.minimum >= self.maximum:
            raise ValueError(f'"{self.name}" needs a minimum below its maximum.')
        return self

    @property
    def needs(self) -> list[str]:
        """Returns the details, such as a business segment, that an event needs for this field."""
        return [*PLACEHOLDER.findall(self.description), *filter(None, [self.choices_from])]


class Catalyst(Section):
    title: str = Field(min_length=1, max_length=100)
    variants: tuple[Name, ...] = ()
    details: tuple[Name, ...] = ()
    required: tuple[Name, ...] = ()
    fields: tuple[FieldSpec, ...] = Field(min_length=1, max_length=50)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names = [spec.name for spec in self.fields]
        if len(set(names)) < len(names):
            raise ValueError("Two fields have one name. Give each its own.")
        used = {*self.required, *(need for spec in self.fields for need in spec.needs)}
        if unknown := sorted(used - set(self.details)):
            raise ValueError(f"Add {', '.join(unknown)} to details.")
        if taken := sorted(set(self.details) & set(EVENT_KEYS)):
            raise ValueError(f"Every event has {', '.join(taken)}. Remove it from details.")
        if unknown := sorted({v for f in self.fields for v in f.variants} - set(self.variants)):
            raise ValueError(f"Add {', '.join(unknown)} to variants.")
        return self

    def fields_of(self, variant: str | None) -> list[FieldSpec]:
        return [spec for spec in self.fields if not spec.variants or variant in spec.variants]


def load_types(home: Path | None = None) -> dict[str, Catalyst]:
    """Returns the types of event by name. A user's file replaces a bundled one of that name."""
    found: dict[str, Catalyst] = {}
    problems: list[Problem] = []
    for folder in (BUNDLED, *([home / FOLDER] if home else [])):
        for path in sorted(folder.glob("[!.]*.toml")):
            try:
                found[column_name(path.stem)] = read_toml(path, Catalyst)
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(problems)
    return found


def find_type(types: Mapping[str, Catalyst], text: str) -> tuple[str, str | None]:
    """Returns the name of the type and of the variant, if any, that a text refers to.

    The text may be "earnings", "macro/fomc", "FOMC" or a type's title. Raises ValueError otherwise.
    """
    wanted = column_name(text)
    for name, catalyst in types.items():
        if wanted in (name, column_name(catalyst.title)):
            if catalyst.variants:
                raise ValueError(f'"{text}" has several kinds. Use {", ".join(catalyst.variants)}.')
            return name, None
    for name, catalyst in types.items():
        for variant in catalyst.variants:
            if wanted in (variant, f"{name}_{variant}"):
                return name, variant
    known = (each for name, catalyst in types.items() for each in catalyst.variants or [name])
    raise ValueError(f'"{text:.40}" is not a known type. Use one of: {", ".join(known)}.')
