"""Finds the troubles that do not stop trading: faulty files, lost calls, a full disk, failing jobs,
sources and outside sites, and recent changes to who answers and what the leaderboard counts.
"""

from collections.abc import Iterator

from sqlmodel import col, func, select

from modelrank.config.files import MB
from modelrank.display.formats import count
from modelrank.leaderboard.excluded import excluded_in
from modelrank.ledger import health
from modelrank.ledger.tables import Call, Model, Window
from modelrank.ledger.tables.exclusions import Exclusion
from modelrank.ledger.windows import span_at
from modelrank.operations.assessment.concern import (
    WARNINGS,
    Concern,
    FleetFacts,
    Level,
    command,
    when,
)
from modelrank.operations.status import RECENT
from modelrank.router import availability
from modelrank.router.served import same_model

_CHECKS = {"settings": "`modelrank doctor`", "mandates": "`modelrank strategy check`"}


def files(facts: FleetFacts) -> Iterator[Concern]:
    """Finds the edits to the settings or the strategies' files that a worker has refused."""
    for row in health.reports(facts.session, "files"):
        cause = f"The {row.name} have a fault, so an edit is not in force: {row.error}"
        yield Concern(row.name, cause, f"Mend the file, and check it with {_CHECKS[row.name]}.")


def lost_calls_and_disk(facts: FleetFacts) -> Iterator[Concern]:
    """Finds calls that a crash cut off, and a disk that is nearly full."""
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


def outbox(facts: FleetFacts) -> Iterator[Concern]:
    """Finds the forecasts and orders that may not have reached Metaculus or Manifold. A site that
    cannot be reached at all is reported as a failing job instead.
    """
    for venue in facts.status.venues:
        name = venue.name.capitalize()
        if venue.long_unknown:
            cause = f"Sent to {name} with no known result: {venue.long_unknown}."
            remedy = "`modelrank venues sync` looks them up, or says why it cannot."
            yield Concern(f"venue:{venue.name}:unknown", cause, remedy)
        if venue.last_fault:
            counts = f"{venue.refused:,} refused and {venue.missed:,} missed at {name} in 24 hours"
            # An unsent order is only a note, since on any busy day orders reach the operator's own
            # cap.
            level = Level.ATTENTION if venue.refused or venue.name == "metaculus" else Level.NOTE
            cause = f"{counts}. The latest: {venue.last_fault}"
            remedy = "`modelrank export submissions` lists each."
            yield Concern(f"venue:{venue.name}", cause, remedy, level)


def other_models(facts: FleetFacts) -> Iterator[Concern]:
    """Finds each model whose provider has answered with a different model."""
    remedy = "If that is not meant, check its `model` and `api_base`, and any proxy's fallbacks."
    strays = _stray_replies(facts)
    for record in availability.model_rows(facts.session, facts.settings):
        told = strays.get(record.name, [])
        is_new = bool(told or (record.served_since and record.served_since > facts.now - RECENT))
        if record.substitute:
            told.append(
                f"{record.name} asks for {record.litellm_id}, but {record.substitute} answers. "
                f'That model has a record of its own, "{record.label}".'
            )
        if told:
            level = Level.ATTENTION if is_new else Level.NOTE
            yield Concern(f"served:{record.name}", " ".join(told), remedy, level)


def new_windows(facts: FleetFacts) -> Iterator[Concern]:
    """Notes each new scoring period (window) that a change of rules began in the last 24 hours."""
    recent = select(Window).where(col(Window.start) > facts.status.time - RECENT)
    for window in facts.session.scalars(recent.order_by(col(Window.id))):
        if window.changed:
            cause = f"Window {window.id} opened at {when(window.start)}. {window.reason}"
            remedy = f"{command('board', '--window', str(window.id - 1))} has the earlier results."
            yield Concern(f"window:{window.id}", cause, remedy, Level.NOTE)


def exclusions(facts: FleetFacts) -> Iterator[Concern]:
    """Notes how many answers of the present scoring period are left out of the scores, for each
    reason that has excluded one in the last 24 hours.
    """
    recent = select(col(Exclusion.reason)).where(col(Exclusion.time) > facts.status.time - RECENT)
    if not (reasons := set(facts.session.scalars(recent))):
        return
    for each in excluded_in(facts.session, span_at(facts.session, facts.status.time)):
        if each.reason in reasons:
            remedy = "`modelrank export exclusions` lists them."
            yield Concern(f"excluded:{each.reason}", str(each), remedy, Level.NOTE)


def _stray_replies(facts: FleetFacts) -> dict[str, list[str]]:
    """Returns, by model name, a sentence for each other model that sent replies in its place in the
    last 24 hours. Such replies were refused.
    """
    kind = col(Model.name), func.coalesce(Model.served, Model.litellm_id), col(Call.served)
    query = select(*kind, func.count()).join_from(Call, Model).group_by(*kind).order_by(*kind)
    refused = col(Call.status) == "error", col(Call.served).is_not(None)
    found: dict[str, list[str]] = {}
    recent = query.where(col(Call.time) > facts.status.time - RECENT, *refused)
    for name, own, served, replies in facts.session.execute(recent):
        if not same_model(own, served):
            told = f"{count(replies, 'reply', 'replies')} for {name} came from {served}"
            found.setdefault(name, []).append(f"{told}, not {own}, and did not count.")
    return found
