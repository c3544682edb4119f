"""Keeps the strategies in the database in step with the Markdown files that define them."""

from collections.abc import Collection, Mapping
from datetime import datetime

from sqlmodel import Session, and_, col, select

from modelrank.ledger.database import lock
from modelrank.ledger.tables import MandateVersion, Strategy
from modelrank.strategies.mandate import Mandate


def sync_strategies(
    session: Session,
    mandates: Mapping[str, Mandate],
    starting_cash: float,
    now: datetime,
    broken: Collection[str] = (),
) -> None:
    """Updates the ledger's strategies and their stored mandate texts to match `mandates`.

    A new strategy gets its starting cash, and one whose file is gone is disabled. One named in
    `broken`, whose file could not be read, is left as it is.
    """
    lock(session, "roster")
    rows = {row.id: row for row in session.exec(select(Strategy).order_by(col(Strategy.id)))}
    for name, row in rows.items():
        if name not in mandates and name not in broken:
            row.enabled = False
    for name, mandate in mandates.items():
        front = mandate.front
        if name not in rows:
            cash = front.cash or starting_cash
            rows[name] = Strategy(id=name, starting_cash=cash, cash=cash)
            session.add(rows[name])
        row = rows[name]
        row.title = front.title
        row.enabled = front.enabled
        row.version = mandate.version
        row.category = front.category.lower()
        row.generalist = front.generalist
        row.algorithmic = front.algorithm is not None
    session.flush()
    in_force = and_(
        Strategy.id == MandateVersion.strategy, Strategy.version == MandateVersion.version
    )
    known = {v.strategy: v for v in session.exec(select(MandateVersion).join(Strategy, in_force))}
    for name, mandate in mandates.items():
        stored = known.get(name) or MandateVersion(strategy=name, version=mandate.version, time=now)
        # An edit of `enabled` or `schedule` keeps the version, but changes the file.
        stored.text = mandate.text
        session.add(stored)
