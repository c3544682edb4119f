"""Checking which model really answered, so that no record holds the answers of another.

A *record* is a model's row on the leaderboard. A reply names the model that *served* it. A record
keeps the name that its first reply gave, which for an alias may be unlike the name that is asked
for. A reply from any other model is paid for, but is no answer. After two in a row from the same
other model, later answers are credited to a record of that model's own.

A Python bot likewise gets a new record when a model that it calls has changed. Its settings do not
say which models it uses, so they are read from its calls in the ledger.
"""

import re
from datetime import datetime
from typing import Any

from sqlalchemy import union
from sqlmodel import Session, col, select

from modelrank.config.logs import log
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.ledger import pool
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Call, DailySpend, Model, Reservation, Wakeup
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer
from modelrank.router.budget import spent
from modelrank.router.provider import load_litellm
from modelrank.router.purposes import RANKED

_VENDOR = re.compile(r"^([a-z]+\.)+(?=[a-z])")  # as in "us.anthropic.claude-sonnet-5-5"
_SNAPSHOT = re.compile(
    r"([-@:_](latest|free|nitro|floor|v\d:\d|20\d\d-?\d\d-?\d\d|\d\d-(20)?\d\d|\d{4}|00\d))+$"
)


def same_model(a: str, b: str) -> bool:
    """Returns whether two names differ only in provider, punctuation or a snapshot's date."""
    return _plain(a) == _plain(b)


def accept(
    session: Session, settings: Settings, model: ModelSettings, call: Call, now: datetime
) -> bool:
    """Notes who served a call before it is stored, and returns whether it was the right model."""
    assert call.served and call.model_id
    lock(session, "roster")
    record, served = session.get_one(Model, call.model_id), call.served
    expected = record.served or (model.model if _are_both_listed(model.model, served) else served)
    if not same_model(expected, served):
        if record.served or _has_answered(session, record):
            if not record.superseded and same_model(_last_served(session, record), served):
                new = _hand_over(session, settings, record, served, now)
                _carry_spend(session, record, new, call)
            return False
        record.substitute = served  # the row has no answers yet, so the served model can take it
        pool.relabel(session, settings.pool)
    if record.served != served:
        record.served, record.served_since = served, now
    return True


def _plain(name: str) -> str:
    bare = _VENDOR.sub("", name.lower().rpartition("/")[2])
    return re.sub(r"[\W_]+", "-", _SNAPSHOT.sub("", bare))


def _are_both_listed(asked: str, served: str) -> bool:
    """Returns whether LiteLLM knows both names as models, so that the asked one is no alias."""
    listed = set(map(_plain, load_litellm().model_cost))
    return {_plain(asked), _plain(served)} <= listed and not re.search("latest|auto", asked)


def _has_answered(session: Session, record: Model) -> bool:
    answered = select(Call.id).where(Call.model_id == record.id, Call.status != "error")
    return session.exec(answered.limit(1)).first() is not None


def _last_served(session: Session, record: Model) -> str:
    named = select(Call.served).where(Call.model_id == record.id, col(Call.served).is_not(None))
    return session.exec(named.order_by(col(Call.id).desc()).limit(1)).first() or ""


def _hand_over(
    session: Session, settings: Settings, old: Model, served: str, now: datetime
) -> Model:
    """Credits later answers to the model that the provider now serves, and returns its row.

    The entrants that use the model, such as ensembles and bots, change leaderboard rows too.
    """
    users = _users(session, settings, old)
    earlier = [x for x in pool.alike(session, old) if same_model(x.served or x.litellm_id, served)]
    substitute = None if same_model(old.litellm_id, served) else served
    new = pool.supersede(session, old, earlier[-1] if earlier else None, substitute)
    new.served, new.served_since = served, now
    for user in users:
        names = {*(user.substitute or "").split(", "), new.substitute or ""} - {old.substitute, ""}
        substitutes = ", ".join(sorted(names)) or None
        earlier = [x for x in pool.alike(session, user) if x.substitute == substitutes]
        pool.supersede(session, user, earlier[-1] if earlier else None, substitutes)
    pool.relabel(session, settings.pool)
    log.warning(f"{old.name} is now served by {served}, whose answers have a record of their own.")
    return new


def _users(session: Session, settings: Settings, member: Model) -> list[Model]:
    """Returns the rows of the entrants built on this model, and of bots that have called it."""
    holders = {x.name for x in settings.recipes if member.name in x.rules.models}
    records = pool.records(session, settings.recipes)
    return [x for x in records if x.name in holders or member in _called_by(session, x)]


def _carry_spend(session: Session, old: Model, new: Model, call: Call) -> None:
    """Copies today's spend and the highest recent charges from a model's old row to its new one.

    Otherwise the change of rows would reset the model's own daily cap.
    """
    assert call.day
    # Calls in flight will be charged to the old row. Of those, only this one's cost is known.
    held = select(Reservation.usd).where(
        Reservation.model_id == old.id, Reservation.day == call.day
    )
    usd = spent(session, call.day, f"model:{old.id}") - sum(session.exec(held)) + call.charged_usd
    session.merge(DailySpend(day=call.day, scope=f"model:{new.id}", usd=usd))
    new.peak_usd, new.own_peaks = old.peak_usd, dict(old.own_peaks)


def update_bot_records(session: Session, settings: Settings) -> None:
    """Moves a bot to another leaderboard row if the models that it calls have been changed.

    It returns to an earlier row if the models have been changed back, and else gets a new one. A
    bot whose settings give a `version` is left alone.
    """

    def fits(called: list[Model]) -> bool:
        # A row with no `setup` dates from before models' settings were stored, so it is no sign of
        # a change.
        pairs = [(row, x) for row in called for x in settings.models if x.name == row.name]
        return all(row.setup is None or pool.is_record_of(row, x) for row, x in pairs)

    bots = [x for x in settings.recipes if x.rules.python and x.rules.version is None]
    for record in pool.records(session, bots):
        called = _called_by(session, record)
        if called and fits(called):
            continue
        alike = [x for x in pool.alike(session, record) if x.substitute == record.substitute]
        earlier = [x for x in alike if (its := _called_by(session, x)) and fits(its)]
        if called or earlier:
            pool.supersede(session, record, earlier[-1] if earlier else None, record.substitute)
            pool.relabel(session, settings.pool)


def _called_by(session: Session, entrant: Model) -> list[Model]:
    """Returns the rows of the models that an entrant has called while answering about markets."""
    in_wakeups = select(Call.model_id).join(Wakeup, col(Wakeup.id) == Call.wakeup)
    queries = [in_wakeups.where(Wakeup.model_id == entrant.id, col(Call.purpose).in_(RANKED))]
    table: Any
    for table in (PanelAnswer, CaughtUpAnswer):
        own = table.model_id == entrant.id, col(Call.key).startswith(table.attempt + "/")
        queries.append(select(Call.model_id).join(table, table.wakeup == Call.wakeup).where(*own))
    called = col(Model.id).in_(union(*queries)), Model.id != entrant.id
    return list(session.exec(select(Model).where(*called)))
