"""Describes a column of a board once, for both the terminal and the site."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

from modelrank.display.formats import figure, span


@dataclass(frozen=True)
class Column:
    """One column of a board: where its value comes from, and how it is headed, written and sorted.

    `field` is the value's name in a row, in JSON and in CSV. `write` turns the value into text, and
    `order` is the direction that sorts the best value first. `about` explains the figure in a
    sentence. `better` is None if neither a higher nor a lower value is better.
    """

    field: str
    heading: str
    hint: str = ""
    write: Callable[[Any], str] = figure
    order: Literal["descending", "ascending"] = "descending"
    about: str = ""
    better: Literal["higher", "lower"] | None = None

    def __str__(self) -> str:
        return self.heading

    def of(self, field: str) -> Self:
        """Returns a copy of this column that reads its value from another field."""
        return replace(self, field=field)

    def value(self, row: Any) -> Any:
        """Returns this column's value from a row, which is an object or its JSON as a mapping.

        If the field holds a figure together with its interval, only the figure is returned.
        """
        found = row[self.field] if isinstance(row, Mapping) else getattr(row, self.field)
        return getattr(found, "value", found)

    def text(self, row: Any) -> str:
        return self.write(self.value(row))

    def ends(self, interval: tuple[float, float] | None) -> str:
        """Returns the interval as "low to high", in this column's format."""
        return span(interval, self.write)


higher_is_better = partial(Column, better="higher")
lower_is_better = partial(Column, order="ascending", better="lower")


def written_as(form: str) -> Callable[[Any], str]:
    return partial(figure, form=form)
