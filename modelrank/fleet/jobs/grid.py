"""Defines the job that asks the models to predict crypto prices, which is the price grid."""

from modelrank.agents.context import Fleet
from modelrank.config.settings import Settings
from modelrank.fleet.jobs import Job


def jobs(settings: Settings) -> list[Job]:
    job = Job("grid", "every 1m", _tick, once="before", order=5)
    return [job] if settings.grid.enabled else []


def _tick(fleet: Fleet) -> None:
    from modelrank.grid.live import tick

    tick(fleet.router)
