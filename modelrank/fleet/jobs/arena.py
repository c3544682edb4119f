"""Defines the jobs that ask the models to predict scheduled events, and fetch the real outcomes."""

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.settings import Settings
from modelrank.fleet.jobs import Job


def jobs(settings: Settings) -> list[Job]:
    both = [
        Job("arena", "every 1m", _predict, once="after", order=10),
        Job("arena-actuals", "every 3h", _fetch, once="after", order=11),
    ]
    return both if settings.arena.enabled else []


def _predict(fleet: Fleet) -> None:
    from modelrank.arena.predicting import tick

    for report in tick(fleet.router):
        write = log.info if report.status == "ok" else log.warning
        about = {"catalyst": report.event, "model": report.model, "reason": report.reason}
        write(f"arena prediction: {report.status}", **about)


def _fetch(fleet: Fleet) -> None:
    from modelrank.arena.fetching import fetch_actuals

    if faults := fetch_actuals(fleet.ledger, fleet.settings, fleet.clock.now()).faults:
        raise ModelRankError("; ".join(dict.fromkeys(faults)))
