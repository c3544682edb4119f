"""Wakeups that should not wait for their schedule: unfinished ones, and a strategy's first."""

from collections.abc import Collection
from datetime import timedelta

from sqlmodel import Session, col, select

from modelrank.agents import queue
from modelrank.agents.context import Fleet
from modelrank.config.schedule import interval, phase
from modelrank.entrants.estimates import next_call
from modelrank.ledger import meta
from modelrank.ledger.tables import UNFINISHED, Model, Strategy, Wakeup
from modelrank.router import availability, costly_calls
from modelrank.router.budget import Allowance

FIRST_WAKEUPS_WITHIN = timedelta(seconds=30)
_SECOND = timedelta(seconds=1)
_AWAKE = col(Strategy.enabled), col(Strategy.paused).is_(False)


def resumable(session: Session, fleet: Fleet, skip: Collection[str]) -> dict[str, str | None]:
    """Returns the slot of each strategy's unfinished wakeup, by strategy, oldest first.

    It leaves out the strategies in `skip`, and wakeups whose call the spending caps still refuse.
    """
    if meta.is_paused(session):
        return {}
    settings = fleet.settings
    allowance = Allowance(session, settings, fleet.clock.now(), settings.run.head_start)
    pool = availability.pool_rows(session, settings)
    left_out = costly_calls.too_expensive(pool, settings)
    # Only these entrants' wakeups wait for money. Any other entrant's is resumed at once, so that
    # it ends and records why.
    awaited = {row.id for row in pool if row.name not in left_out}
    found = {}
    query = (
        select(Wakeup.strategy, Wakeup.slot, Wakeup.status, Model)
        .join(Strategy, col(Strategy.id) == Wakeup.strategy)
        .outerjoin(Model, col(Model.id) == Wakeup.model_id)
        .where(col(Wakeup.status).in_(UNFINISHED), *_AWAKE)
        .order_by(col(Wakeup.time), col(Wakeup.id))
    )
    for strategy, slot, status, model in session.exec(query):
        if strategy in skip:
            continue
        if status == "waiting" and model and model.id in awaited:
            # This only spares a futile try. The router checks again, knowing the prompt.
            call = next_call(model, strategy, settings)
            if allowance.refusal(*call):
                continue
            allowance.take(*call)
        found[strategy] = slot
    return found


def newcomers(session: Session, fleet: Fleet, running_for: timedelta) -> list[str]:
    """Returns the strategies with an interval schedule that never woke and now have work.

    Their first wakeups are spread over the worker's first `FIRST_WAKEUPS_WITHIN`.
    """
    never = session.exec(select(Strategy.id).where(Strategy.wakeups == 0, *_AWAKE)).all()
    ready = [
        name
        for name in never
        if name in fleet.mandates
        and (every := interval(fleet.mandates[name].front.schedule))
        and running_for >= phase(name) * min(every, FIRST_WAKEUPS_WITHIN, len(never) * _SECOND)
    ]
    if not ready or meta.is_paused(session):
        return []
    busy = queue.strategies_with_work(session, fleet.clock.now(), fleet.settings)
    return [name for name in ready if name in busy]
