"""Wakeups that should not wait for their schedule: unfinished ones, and a strategy's first."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta

from sqlmodel import Session, col, select

from modelrank.agents import queue
from modelrank.agents.context import Fleet
from modelrank.config.schedule import interval, phase
from modelrank.config.settings import Settings
from modelrank.entrants import estimates
from modelrank.ledger import meta
from modelrank.ledger.tables import UNFINISHED, DailySpend, Model, Reservation, Strategy, Wakeup
from modelrank.router import availability, budget, costly_calls, prices

FIRST_WAKEUPS_WITHIN = timedelta(seconds=30)
_SECOND = timedelta(seconds=1)
_AWAKE = col(Strategy.enabled), col(Strategy.paused).is_(False)


def resumable(session: Session, fleet: Fleet, skip: Collection[str]) -> dict[str, str | None]:
    """Strategies with an unfinished wakeup, and its slot: the oldest first, as far as caps go."""
    if meta.is_paused(session):
        return {}
    now, found = fleet.clock.now(), {}
    today = select(DailySpend.scope, DailySpend.usd).where(DailySpend.day == now.date())
    used = defaultdict(float, session.exec(today).all())
    dear = costly_calls.too_dear(availability.pool_rows(session, fleet.settings), fleet.settings)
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
        free = status != "waiting" or model is None or model.name in dear
        if free or _admit(fleet, strategy, model, used, now):
            found[strategy] = slot
    return found


def _admit(
    fleet: Fleet, strategy: str, record: Model, used: dict[str, float], now: datetime
) -> bool:
    """Count the call against `used` if it looks affordable. The router has the last word."""
    settings = fleet.settings
    named = (m for m in settings.pool if (m.name, m.model) == (record.name, record.litellm_id))
    if (model := next(named, None)) is None:
        return True  # it has left the pool, and the wakeup will end saying so
    call = next_call(settings, strategy, record, now)
    caps = budget.caps(call, settings, model, settings.run.head_start)
    if not all(cap.allows(used[cap.scope], call.usd, now) for cap in caps):
        return False
    for cap in caps:
        used[cap.scope] += call.usd
    return True


def next_call(
    settings: Settings, strategy: str | None, record: Model, now: datetime
) -> Reservation:
    """The least that a wakeup sets aside for an entrant of the pool. Its prompt adds to that."""
    entrant = settings.competitor_named(record.name)
    costs = [
        prices.budget_price(x, settings).of(0, costly_calls.within_caps(x, settings).output_limit)
        for x in estimates.models_of(entrant)
    ]
    return Reservation(
        request_id="",
        key="",
        day=now.date(),
        expires_at=now,
        purpose="fleet",
        strategy=strategy,
        model_id=record.id,
        usd=max([record.peak_usd or 0.0, *costs]),
    )


def newcomers(session: Session, fleet: Fleet, running_for: timedelta) -> list[str]:
    """Strategies on an interval that have never woken and now have something to review."""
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
