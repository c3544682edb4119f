"""Keeps answers whose outcomes a model may remember out of the recommendation and the verdicts.

An entrant's *clean date* is the first day of which its training can have taught it nothing. A
replay of past markets that asked an entrant about an earlier day gives no verdict. An answer given
later to a stored question is left out if the question is from before that date.

A replay stores its entrants' clean dates, since its folder may hold no settings. A date in today's
settings stands in place of a stored one.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import date

from sqlalchemy import ColumnElement, false
from sqlmodel import Session, and_, col, or_, select

from modelrank.config.clock import start_of
from modelrank.config.entrants import Competitor
from modelrank.config.settings import Settings
from modelrank.leaderboard.facts import ArrayRows, micros
from modelrank.ledger import clean_dates, meta, pool
from modelrank.ledger.tables.panels import CaughtUpAnswer

# The reason that `export answers` gives, under `excluded`, for a late answer to a question so old
# that the model's training may include its outcome.
REMEMBERED = "before_clean_date"
_KEY = "clean_dates"
_NO_VERDICT = "This replay's models may remember the outcomes."


def store_dates(
    session: Session, settings: Settings, newcomers: Mapping[int, date] | None = None
) -> None:
    """Stores in a replay's ledger the first day that each entrant's training cannot have covered.

    It does so for the entrants in the settings, and for `newcomers`, which is keyed by model id.
    """
    if meta.get(session, "kind") == "replay":
        added = {str(model_id): day for model_id, day in (newcomers or {}).items()}
        dates = dates_in_force(session, settings.pool) | added
        meta.put(session, _KEY, json.dumps(dates, default=date.isoformat))


def dates_in_force(session: Session, entrants: Sequence[Competitor]) -> dict[str, date]:
    """Returns, by model id, the first day that each entrant's training cannot have covered.

    It is empty unless the ledger is a replay's. A date in today's settings overrides a stored one.
    """
    if meta.get(session, "kind") != "replay":
        return {}
    stored = json.loads(meta.get(session, _KEY) or "{}")
    found = {model_id: date.fromisoformat(day) for model_id, day in stored.items()}
    stated = {x.name: clean_dates.stated_date(x) for x in entrants}
    for model_id, member in pool.members(session, entrants).items():
        if member.in_pool and (day := stated.get(member.label)):
            found[str(model_id)] = day
    return found


def remembered(session: Session, entrants: Sequence[Competitor]) -> ColumnElement[bool]:
    """Returns the SQL condition that a model gave a late answer whose outcome it may remember.

    That is an answer to a stored question from before the model's clean date, the first day that
    its training cannot have covered. `catch-up` never asks such a question, so rows match only if
    the date has moved since, as when the user corrects it. Moving it back makes them count again.
    """
    row = CaughtUpAnswer
    dates = {int(model_id): day for model_id, day in dates_in_force(session, entrants).items()}
    if meta.get(session, "kind") != "replay":
        caught_up = set(session.exec(select(row.model_id).distinct()))
        named = {entrant.name: entrant for entrant in entrants}
        for record in pool.records(session, entrants):
            if record.id in caught_up:
                dates[record.id] = clean_dates.clean_date(session, named[record.name]) or date.max
    too_early = (
        and_(row.model_id == model_id, col(row.time) < start_of(day))
        for model_id, day in dates.items()
    )
    return or_(false(), *too_early)


def why_withheld(
    session: Session,
    settings: Settings,
    members: Mapping[int, pool.Member],
    asked: Sequence[ArrayRows],
) -> str | None:
    """Returns why a replay can name no best model and what to do about it, or None if it can.

    It cannot if a model was asked about a day that its training may have covered, or if the end of
    that training is unknown. Forecasts that were recorded in the replayed file are not checked.
    """
    if meta.get(session, "kind") != "replay":
        return None
    dates = dates_in_force(session, settings.pool)
    undated, early = [], []
    for model_id, member in members.items():
        times = [rows.time[rows.model == model_id] for rows in asked]
        first = min((own.min() for own in times if len(own)), default=None)
        if first is None or member.litellm_id == pool.RECORDED:
            continue
        if (day := dates.get(str(model_id))) is None:
            undated.append(member.label)
        elif first < micros(start_of(day)):
            early.append(f"{member.label} ({day})")
    if not undated and not early:
        return None
    if meta.get(session, "demo"):
        return f"{_NO_VERDICT} The demo's questions are older than any of them."
    reasons = [_NO_VERDICT]
    if undated:
        mend = f"Give each {clean_dates.MEND} in modelrank.toml, and run the replay again."
        reasons.append(f"No clean date is known for {', '.join(undated)}. {mend}")
    if early:
        mend = "Replay into a new folder, without --from."
        reasons.append(f"It began before the clean date of {', '.join(early)}. {mend}")
    return " ".join(reasons)
