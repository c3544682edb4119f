"""Works out the date from which an entrant cannot have learned how a question turned out.

An entrant's *clean date* is the first day of which it can know nothing. For a model it is the
earliest of its release, 30 days after its training cutoff, and the day on which it first answered
live in this ledger. For a recipe, which is made of models, it is the latest of their dates.
"""

from datetime import date

from sqlmodel import Session, col, select

from modelrank.config.dates import Dated
from modelrank.config.entrants import Competitor, Recipe
from modelrank.ledger import meta, pool
from modelrank.ledger.tables import Call, Model

MEND = "`released` (its first day) or `cutoff` (the end of its training data)"


def clean_date(session: Session, entrant: Competitor) -> date | None:
    """Returns the first day of which the entrant can know nothing from its training, judged by its
    settings and its calls, or None if that is unknown.
    """
    return _latest([_own_date(session, part) for part in _parts(entrant)])


def stated_date(entrant: Competitor) -> date | None:
    """Returns the first day of which the entrant can know nothing, judged by its settings alone. A
    replay of past markets uses this date.
    """
    return _latest([_dates(part).stated_clean_date for part in _parts(entrant)])


def _latest(days: list[date | None]) -> date | None:
    """Returns the latest of the days, or None if any of them is unknown."""
    return None if None in days else max(filter(None, days))


def undated(entrant: Competitor) -> list[str]:
    """Returns the names of the entrant's models that have neither `released` nor `cutoff` set.

    An entrant that is not made of models is checked under its own name.
    """
    return sorted({part.name for part in _parts(entrant) if not _dates(part).stated_clean_date})


def _parts(entrant: Competitor) -> list[Competitor]:
    """Returns the distinct models that the entrant is made of, or else the entrant itself."""
    members = entrant.members if isinstance(entrant, Recipe) else ()
    return list({member.name: member for member in members}.values()) or [entrant]


def _dates(part: Competitor) -> Dated:
    return part.rules if isinstance(part, Recipe) else part


def _own_date(session: Session, part: Competitor) -> date | None:
    # The dates in the settings describe the model that was requested, so they do not apply if the
    # provider answers with a substitute.
    is_another = any(record.substitute for record in pool.records(session, [part]))
    days = None if is_another else _dates(part).stated_clean_date, _first_live_day(session, part)
    return min(filter(None, days), default=None)


def _first_live_day(session: Session, part: Competitor) -> date | None:
    """Returns the day of the first live answer from the model version that serves `part` today.

    Calls under any entrant's name and for any purpose count. Returns None if there was no such
    call.
    """
    if meta.get(session, "kind") == "replay":
        # A replay's calls carry simulated past dates, not real ones.
        return None
    same_id = select(Model).where(Model.litellm_id == part.model, ~col(Model.superseded))
    records = session.exec(same_id.order_by(col(Model.served_since).nulls_first())).all()
    answered = select(Call.time).where(col(Call.model_id).in_([record.id for record in records]))
    answered = answered.where(Call.status != "error")
    if records and records[-1].served:
        answered = answered.where(Call.served == records[-1].served)
    first = session.exec(answered.order_by(col(Call.time)).limit(1)).first() if records else None
    return first.date() if first else None
