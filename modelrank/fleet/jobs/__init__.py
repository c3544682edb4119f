"""The fleet's recurring work. Each module here has `jobs(settings) -> list[Job]`."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from modelrank.agents.context import Fleet
from modelrank.config.settings import Settings


@dataclass(frozen=True)
class Job:
    """Runs on one worker at a time, and may be cut off and run again, so it must be idempotent.

    `once` places it in `run --once`: among those before the wakeups or after them, by `order`.
    """

    name: str
    schedule: str
    run: Callable[[Fleet], object]
    once: Literal["before", "after", "never"] = "never"
    order: int = 50


JobSource = Callable[[Settings], list[Job]]


def all_jobs(settings: Settings, more: Sequence[JobSource] = ()) -> list[Job]:
    """`more` brings those of the folders above this one."""
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    sources = [*(importlib.import_module(name).jobs for name in names), *more]
    found = [job for source in sources for job in source(settings)]
    return sorted(found, key=lambda job: (job.order, job.name))
