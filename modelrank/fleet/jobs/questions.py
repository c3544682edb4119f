"""Defines the jobs that generate questions each night, and resolve them when they fall due."""

from collections.abc import Iterable

from modelrank.agents.context import Fleet
from modelrank.config.settings import Settings
from modelrank.fleet.jobs import Job
from modelrank.questions.generation import due_kinds, generate
from modelrank.questions.passes import Pass
from modelrank.questions.resolving import resolve_due
from modelrank.strategies.assignments import assign_markets


def jobs(settings: Settings) -> list[Job]:
    """Returns the jobs that generate and resolve questions.

    Generation is nightly, but checks hourly what is due, to make up for a missed night or a
    failure.
    """
    resolving = Job("resolve-questions", "every 1h", _resolve, once="before", order=25)
    generating = Job("generate-questions", "every 1h", _generate_due, once="before", order=20)
    return [generating, resolving] if settings.questions.enabled else [resolving]


def generate_now(fleet: Fleet, kinds: Iterable[str]) -> dict[str, Pass]:
    passes = generate(fleet.router, fleet.mandates, kinds)
    if any(tally.done for tally in passes.values()):
        with fleet.ledger.write() as session:
            assign_markets(session, fleet.matcher, fleet.clock.now())
    return passes


def _generate_due(fleet: Fleet) -> None:
    generate_now(fleet, due_kinds(fleet.router))


def _resolve(fleet: Fleet) -> None:
    resolve_due(fleet.router, fleet.mandates)
