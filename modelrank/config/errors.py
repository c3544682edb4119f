"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

MAX_PROBLEMS_SHOWN = 50
# What to catch around a user's algorithm or plugin, which may raise anything or call sys.exit().
FAULTS = (Exception, SystemExit)


class ModelRankError(Exception):
    """An error whose message tells the user what to change. Retrying alone will not help."""


class TryLater(ModelRankError):
    """A valid request that cannot be served now, but may succeed after a wait."""


class NotFound(ModelRankError):
    """A name or a number that the ledger does not have. The site answers 404."""


@dataclass(frozen=True)
class Problem:
    """One fault in a user's file, with what to do about it."""

    file: Path | str
    line: int | None
    message: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.message}"


class InputError(ModelRankError):
    """Lists every problem found in the input, so that one round of edits can fix them all."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems), key=lambda p: (str(p.file), p.line or 0, p.message))
        super().__init__(self.problems)

    def __str__(self) -> str:
        lines = [str(problem) for problem in self.problems[:MAX_PROBLEMS_SHOWN]]
        if len(self.problems) > MAX_PROBLEMS_SHOWN:
            lines.append(f"... and {len(self.problems) - MAX_PROBLEMS_SHOWN} more.")
        return "\n".join(lines)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Returns a sentence that suggests the known name most like `name`, or "" if none is close."""
    close = get_close_matches(name, known, n=1)
    return f'Did you mean "{close[0]}"?' if close else ""
