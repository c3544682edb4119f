"""One thing that `doctor` tries, and the ways in which it can end."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from modelrank.config.errors import ModelRankError

# In a finding, the text between these two marks is shown on the terminal but not in the JSON.
PRIVATE = re.compile("\x02([^\x03]*)\x03")


def private(text: object) -> str:
    """Mark a part of a finding that does not belong in a bug report."""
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
    usd: float = 0.0  # the most that `run` costs; above zero it needs the user's say
    usd_per_day: float = 0.0  # what this part is likely to add to the bill
    timed: bool = False  # whether the time that it took is worth printing


class Advice(Exception):
    """Raised by a check that works, but shows that the operator should change something."""


class Skipped(Exception):
    """Raised by a check that was not tried. The message gives the reason."""


def failed(name: str, reason: str) -> Check:
    """Returns a check that always fails, for a fault that is known before anything is tried."""

    def fail() -> str:
        raise ModelRankError(reason)

    return Check(name, fail)
