"""What has lately changed about the record: who answers, under which rules, and what counts."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlmodel import col, func

from modelrank.display.formats import count
from modelrank.leaderboard.excluded import excluded_in
from modelrank.ledger.tables import Call, Model, Window
from modelrank.ledger.tables.exclusions import Exclusion
from modelrank.ledger.windows import span_at
from modelrank.operations.assessment.concern import Concern, FleetFacts, Level, command, when
from modelrank.operations.status import RECENT
from modelrank.router import availability
from modelrank.router.served import same_model


def other_models(facts: FleetFacts) -> Iterator[Concern]:
    """One concern for each model that another one has answered for."""
    remedy = "If that is not meant, check its `model` and `api_base`, and any proxy's fallbacks."
    strays = _stray_replies(facts)
    for record in availability.model_rows(facts.session, facts.settings):
        told = strays.get(record.name, [])
        is_new = bool(told) or bool(
            record.served_since and record.served_since > facts.now - RECENT
        )
        if record.substitute:
            told.append(
                f"{record.name} asks for {record.litellm_id}, but {record.substitute} answers. "
                f'That model has a record of its own, "{record.label}".'
            )
        if told:
            level = Level.ATTENTION if is_new else Level.NOTE
            yield Concern(f"served:{record.name}", " ".join(told), remedy, level)


def new_windows(facts: FleetFacts) -> Iterator[Concern]:
    recent = select(Window).where(col(Window.start) > facts.status.time - RECENT)
    for window in facts.session.scalars(recent.order_by(col(Window.id))):
        if window.changed:
            cause = f"Window {window.id} opened at {when(window.start)}. {window.reason}"
            remedy = f"{command('board', '--window', str(window.id - 1))} has the earlier results."
            yield Concern(f"window:{window.id}", cause, remedy, Level.NOTE)


def exclusions(facts: FleetFacts) -> Iterator[Concern]:
    """The window's totals, for each reason that has excluded an answer in the last 24 hours."""
    recent = select(col(Exclusion.reason)).where(col(Exclusion.time) > facts.status.time - RECENT)
    if not (reasons := set(facts.session.scalars(recent))):
        return
    for each in excluded_in(facts.session, span_at(facts.session, facts.status.time)):
        if each.reason in reasons:
            remedy = "`modelrank export exclusions` lists them."
            yield Concern(f"excluded:{each.reason}", str(each), remedy, Level.NOTE)


def _stray_replies(facts: FleetFacts) -> dict[str, list[str]]:
    """By name, a sentence for each other model whose replies were refused in the last 24 hours."""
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
