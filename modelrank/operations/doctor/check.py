"""Defines a check, which is one thing that `doctor` tries, and the ways in which it can end."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# In a check's result, text between these marks is shown on the terminal but not in the JSON.
PRIVATE = re.compile("\x02([^\x03]*)\x03")


def private(text: object) -> str:
    """Marks a part of a check's result that does not belong in a bug report."""
    return f"\x02{text}\x03"


@dataclass(frozen=True)
class Check:
    """One thing to try. Creating a check must contact nothing, since the user is told the cost
    before any is run.

    `run` returns what it found, or raises Advice, Skipped or any error. It must honour `offline`,
    and spend only through the router, with the purpose "trial".
    """

    name: str
    run: Callable[[], str]
    usd: float = 0.0  # the most that `run` costs; above zero the user must agree first
    usd_per_day: float = 0.0  # what the checked feature is likely to cost each day
    timed: bool = False  # whether the time that it took is worth printing


class Advice(Exception):
    """Raised by a check that works, but shows that the operator should change something."""


class Skipped(Exception):
    """Raised by a check that was not tried. The message gives the reason."""


def raising(name: str, result: Exception) -> Check:
    """Returns a check that only raises `result`, which is known before anything is tried."""

    def run() -> str:
        raise result

    return Check(name, run)


def advise(found: str, advice: Sequence[str], separator: str = " ") -> str:
    """Returns what a check found or, if there is any `advice`, raises Advice with both."""
    if advice:
        raise Advice(separator.join([found, *advice]))
    return found
