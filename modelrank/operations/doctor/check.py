"""One thing that `doctor` tries, and the ways in which it can end."""

from collections.abc import Callable
from dataclasses import dataclass

from modelrank.config.errors import ModelRankError


@dataclass(frozen=True)
class Check:
    """Making one must contact nothing: the user is told the cost before any is run.

    `run` returns what it found, or raises Advice, Skipped or any error. It must honour
    `offline`, and spend only through the router, with the purpose "trial".
    """

    name: str
    run: Callable[[], str]
    usd: float = 0.0  # the most that `run` costs; above zero it needs the user's say
    usd_per_day: float = 0.0  # what this part is likely to add to the bill


class Advice(Exception):
    """It works, but the operator should change something."""


class Skipped(Exception):
    """It was not tried, for the reason given."""


def failed(name: str, reason: str) -> Check:
    """For a fault that is plain before anything is tried."""

    def fail() -> str:
        raise ModelRankError(reason)

    return Check(name, fail)
