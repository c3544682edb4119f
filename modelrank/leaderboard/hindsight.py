"""Whether the models of a replay may remember its outcomes, so that it can give no verdict.

A replay stores its entrants' clean dates, since its folder may hold no settings. A date in
today's settings stands in place of a stored one.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import date

from sqlmodel import Session

from modelrank.config.settings import Settings
from modelrank.leaderboard.facts import Rows, micros
from modelrank.ledger import clean_dates, meta, pool

_KEY = "clean_dates"
_NO_VERDICT = "This replay's models may remember the outcomes."


def store_dates(
    session: Session, settings: Settings, newcomers: Mapping[int, date] | None = None
) -> None:
    """Keep the pool's dates, and those of `newcomers` by model id. A live ledger needs none."""
    if meta.get(session, "kind") == "replay":
        added = {str(model_id): day for model_id, day in (newcomers or {}).items()}
        dates = dates_in_force(session, settings) | added
        meta.put(session, _KEY, json.dumps(dates, default=date.isoformat))


def dates_in_force(session: Session, settings: Settings) -> dict[str, date]:
    """The known clean dates of a replay's entrants, by the id of each one's record."""
    if meta.get(session, "kind") != "replay":
        return {}
    stored = json.loads(meta.get(session, _KEY) or "{}")
    found = {model_id: date.fromisoformat(day) for model_id, day in stored.items()}
    stated = {x.name: clean_dates.stated_date(x) for x in settings.pool}
    for model_id, member in pool.members(session, settings.pool).items():
        if member.in_pool and (day := stated.get(member.label)):
            found[str(model_id)] = day
    return found


def why_withheld(
    session: Session, settings: Settings, members: Mapping[int, pool.Member], asked: Sequence[Rows]
) -> str | None:
    """The reason for giving no verdict on these rows, with its mend. None if there is none.

    Recorded forecasts are taken as they are.
    """
    if meta.get(session, "kind") != "replay":
        return None
    dates = dates_in_force(session, settings)
    undated, early = [], []
    for model_id, member in members.items():
        times = [rows.time[rows.model == model_id] for rows in asked]
        first = min((own.min() for own in times if len(own)), default=None)
        if first is None or member.litellm_id == pool.RECORDED:
            continue
        if (day := dates.get(str(model_id))) is None:
            undated.append(member.label)
        elif first < micros(clean_dates.start_of(day)):
            early.append(f"{member.label} ({day})")
    if not undated and not early:
        return None
    if meta.get(session, "demo"):
        return f"{_NO_VERDICT} The demo's questions are older than any of them."
    reasons = [_NO_VERDICT]
    if undated:
        mend = f"Give each model {clean_dates.MEND} in modelrank.toml, and run the replay again."
        reasons.append(f"No clean date is known for {', '.join(undated)}. {mend}")
    if early:
        mend = "Replay into a new folder, without --from."
        reasons.append(f"It began before the clean date of {', '.join(early)}. {mend}")
    return " ".join(reasons)
