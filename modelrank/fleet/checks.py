"""What `doctor` tries. A module of `fleet.jobs` adds its own with `checks(fleet) -> list[Check]`.

def checks(fleet: Fleet) -> list[Check]:
    return [Check("grid", lambda: f"{len(candles(fleet))} candles", usd_per_day=0.40)]
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from modelrank.agents.context import Fleet
from modelrank.fleet import jobs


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


def contributed_checks(fleet: Fleet) -> list[Check]:
    names = (f"{jobs.__name__}.{module.name}" for module in pkgutil.iter_modules(jobs.__path__))
    modules = [importlib.import_module(name) for name in names]
    return [check for m in modules if hasattr(m, "checks") for check in m.checks(fleet)]
