"""Starting a new record for a Python bot when a model that it calls has changed.

A recipe names its models, so their `params` are part of its own setup. A bot's settings do not say
which models it uses, so they are read from its calls in the ledger.
"""

from typing import Any

from sqlalchemy import union
from sqlmodel import Session, col, select

from modelrank.config.settings import Settings
from modelrank.ledger import pool
from modelrank.ledger.tables import Call, Model, Wakeup
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer
from modelrank.router.purposes import RANKED


def follow_models(session: Session, settings: Settings) -> None:
    """Moves each bot without a `version` to a record that fits its models as they now are.

    That is an earlier record if the models have been changed back, and else a new one.
    """

    def fits(called: list[Model]) -> bool:
        # A record with no setup was retired before setups were stored, and tells of no change.
        pairs = [(row, x) for row in called for x in settings.models if x.name == row.name]
        return all(row.setup is None or pool.is_record_of(row, x) for row, x in pairs)

    bots = [x for x in settings.recipes if x.rules.python and x.rules.version is None]
    for record in pool.records(session, bots):
        called = called_by(session, record)
        if called and fits(called):
            continue
        alike = [x for x in pool.alike(session, record) if x.substitute == record.substitute]
        earlier = [x for x in alike if (its := called_by(session, x)) and fits(its)]
        if called or earlier:
            pool.supersede(session, record, earlier[-1] if earlier else None, record.substitute)
            pool.relabel(session, settings.pool)


def called_by(session: Session, entrant: Model) -> list[Model]:
    """Returns the records of the models that an entrant has called, in wakeups or on panels."""
    in_wakeups = select(Call.model_id).join(Wakeup, col(Wakeup.id) == Call.wakeup)
    queries = [in_wakeups.where(Wakeup.model_id == entrant.id, col(Call.purpose).in_(RANKED))]
    table: Any
    for table in (PanelAnswer, CaughtUpAnswer):
        own = table.model_id == entrant.id, col(Call.key).startswith(table.attempt + "/")
        queries.append(select(Call.model_id).join(table, table.wakeup == Call.wakeup).where(*own))
    called = col(Model.id).in_(union(*queries)), Model.id != entrant.id
    return list(session.exec(select(Model).where(*called)))
