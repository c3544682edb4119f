"""Finds the wakeups that should not wait for their schedule.

These are unfinished wakeups, a strategy's first, and *extra* wakeups for a strategy that has more
first reviews than its schedule can hold.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from sqlmodel import Session, col, select

from modelrank.agents import queue
from modelrank.agents.context import Fleet
from modelrank.config.schedule import interval, next_time, phase
from modelrank.entrants.estimates import next_call
from modelrank.ledger import meta
from modelrank.ledger.tables import UNFINISHED, Model, Strategy, Wakeup
from modelrank.router import availability, costly_calls
from modelrank.router.budget import ROUNDING_USD, Allowance, Spender

FIRST_WAKEUPS_WITHIN = timedelta(seconds=30)
_SECOND = timedelta(seconds=1)
_AWAKE = col(Strategy.enabled), col(Strategy.paused).is_(False)
# A first review should come within this long, and this much ahead of its market's close.
LONGEST_WAIT = timedelta(days=1)
BEFORE_CLOSE = timedelta(minutes=10)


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


def extra_wakeups(session: Session, fleet: Fleet) -> dict[str, str]:
    """Returns a slot name for each strategy that needs an extra wakeup, the most urgent first."""
    settings = fleet.settings
    now = fleet.clock.now()
    if not settings.panels.enabled or not _has_room(session, fleet, now):
        return {}
    closes = defaultdict(list)
    for row in queue.first_reviews(session, now, settings):
        closes[row.strategy].append(row.closes_at)
    busy = set(session.exec(select(Wakeup.strategy).where(col(Wakeup.status).in_(UNFINISHED))))
    counts = dict(session.exec(select(Strategy.id, Strategy.wakeups)).all())
    return {
        name: f"extra-{counts[name] + 1}"
        for name in closes
        if name not in busy and _overflows(fleet, name, closes[name], now)
    }


def _has_room(session: Session, fleet: Fleet, now: datetime) -> bool:
    """Returns whether the day's spending is far enough behind its pace for an extra wakeup.

    Only half of `run.head_start` is allowed here, so that scheduled wakeups get the money first.
    """
    settings = fleet.settings
    allowance = Allowance(session, settings, now, settings.run.head_start / 2)
    return allowance.refusal(Spender(), 2 * ROUNDING_USD) is None


def _overflows(fleet: Fleet, name: str, closes: Sequence[datetime | None], now: datetime) -> bool:
    """Returns whether scheduled wakeups would reach any of these first reviews too late.

    `closes` holds the closing times of the markets that the strategy has yet to review.
    """
    mandate = fleet.mandates.get(name)
    if mandate is None or mandate.algorithm is not None:
        return False
    size = fleet.settings.wakeup.group_size
    turn = now
    for served, close in enumerate(closes[::size]):
        turn = next_time(mandate.front.schedule, f"wakeup/{name}", turn)
        if close is not None and turn > close - BEFORE_CLOSE:
            return True
        # However slow the schedule is, the markets that fit in its next wakeup may wait for it.
        if served and turn > now + LONGEST_WAIT:
            return True
    return False
