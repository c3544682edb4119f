"""The live fleet's *jobs*: all of its recurring work other than the strategies' turns to forecast.

Each module here covers one subject, and has a function `jobs(settings) -> list[Job]`. `all_jobs`
finds the modules by itself, and `fleet.live` runs the jobs on their schedules. Start with `upkeep`.
"""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from modelrank.agents.context import Fleet
from modelrank.config.settings import Settings


@dataclass(frozen=True)
class Job:
    """A piece of recurring work, which runs on one worker at a time.

    It may be cut off and run again, so it must be safe to repeat. `once` says whether `run --once`
    runs it before the strategies forecast, afterwards or never, and `order` sorts it among the
    other jobs.
    """

    name: str
    schedule: str
    run: Callable[[Fleet], object]
    once: Literal["before", "after", "never"] = "never"
    order: int = 50


JobSource = Callable[[Settings], list[Job]]


def all_jobs(settings: Settings, more: Sequence[JobSource] = ()) -> list[Job]:
    """Returns all enabled jobs in order.

    `more` supplies the jobs of higher-level packages, which this package may not import.
    """
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    sources = [*(importlib.import_module(name).jobs for name in names), *more]
    found = [job for source in sources for job in source(settings)]
    return sorted(found, key=lambda job: (job.order, job.name))
