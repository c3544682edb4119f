"""The fleet's recurring work. Each module here has `jobs(settings) -> list[Job]`."""

import importlib
import pkgutil
from collections.abc import Callable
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


def all_jobs(settings: Settings) -> list[Job]:
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    found: list[Job] = [job for module in modules for job in module.jobs(settings)]
    return sorted(found, key=lambda job: (job.order, job.name))
