"""What has lately changed about the record: who answers, under which rules, and what counts."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlmodel import col

from modelrank.leaderboard.excluded import excluded_in
from modelrank.ledger.tables import Window
from modelrank.ledger.windows import span_at
from modelrank.operations.assessment.concern import Concern, Facts, Level, command, when
from modelrank.operations.status import RECENT


def new_windows(facts: Facts) -> Iterator[Concern]:
    recent = select(Window).where(col(Window.start) > facts.status.time - RECENT)
    for window in facts.session.scalars(recent.order_by(col(Window.id))):
        if window.changed:
            cause = f"Window {window.id} opened at {when(window.start)}. {window.reason}"
            remedy = f"{command('board', '--window', str(window.id - 1))} has the earlier results."
            yield Concern(f"window:{window.id}", cause, remedy, Level.NOTE)


def exclusions(facts: Facts) -> Iterator[Concern]:
    span = span_at(facts.session, facts.status.time)
    for each in excluded_in(facts.session, span):
        remedy = "`modelrank export exclusions` lists them."
        yield Concern(f"excluded:{each.reason}", str(each), remedy, Level.NOTE)
