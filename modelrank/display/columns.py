"""A figure of a board, as the terminal and the site both show it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

from modelrank.display.formats import figure, span


@dataclass(frozen=True)
class Column:
    """`field` names it in a row, in JSON and in CSV. The best value sorts first.

    `about` says what it is, in a sentence. `better` is None where neither way is good.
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
        """For a like figure under another name."""
        return replace(self, field=field)

    def value(self, row: Any) -> Any:
        """Of a record, or of its JSON. A rate keeps its figure beside its interval."""
        found = row[self.field] if isinstance(row, Mapping) else getattr(row, self.field)
        return getattr(found, "value", found)

    def text(self, row: Any) -> str:
        return self.write(self.value(row))

    def ends(self, interval: tuple[float, float] | None) -> str:
        return span(interval, self.write)


def written_as(form: str) -> Callable[[Any], str]:
    return partial(figure, form=form)
