"""Finds faulty settings or mandates, lost calls, a full disk, and failing jobs or sources."""

from collections.abc import Iterator

from sqlmodel import col, select

from modelrank.config.files import MB
from modelrank.ledger.tables import Health
from modelrank.operations.assessment.concern import WARNINGS, Concern, FleetFacts

_CHECKS = {"settings": "`modelrank doctor`", "mandates": "`modelrank strategy check`"}


def files(facts: FleetFacts) -> Iterator[Concern]:
    refused = select(Health).where(Health.kind == "files").order_by(col(Health.name))
    for row in facts.session.exec(refused):
        cause = f"The {row.name} have a fault, so an edit is not in force: {row.error}"
        yield Concern(row.name, cause, f"Mend the file, and check it with {_CHECKS[row.name]}.")


def record(facts: FleetFacts) -> Iterator[Concern]:
    money = facts.status.budget
    free = facts.status.disk.free_bytes
    if money.lost_calls:
        cause = f"Calls lost in a crash: {money.lost_calls}, charged ${money.lost_usd:.4g}."
        yield Concern("lost", cause, f"Their wakeups are taken up again. {WARNINGS}")
    if free is not None and free < facts.settings.operations.min_free_disk_mb * MB:
        cause = f"The ledger's disk has {free / MB:,.0f} MB left."
        yield Concern("disk", cause, "Free some, or go to PostgreSQL with `modelrank move`.")


def jobs_and_sources(facts: FleetFacts) -> Iterator[Concern]:
    """Finds the jobs and sources that are failing, unless they succeeded a short time ago."""
    for kind, reports, remedy in (
        ("job", facts.status.jobs, WARNINGS),
        ("source", facts.status.sources, "`modelrank doctor` tries it."),
    ):
        for report in reports:
            if report.failing and (not report.ok_at or facts.now - report.ok_at > facts.patience):
                cause = f"The {kind} {report.name} is failing: {report.error}"
                yield Concern(f"{kind}:{report.name}", cause, remedy)
