"""Finds the wakeups (strategies' turns to forecast) that should not wait for their schedule.

These are unfinished wakeups, a strategy's very first one, and *extra* ones for a strategy that has
more new markets than its schedule can get through. Its first look at a market is a *first review*.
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
# A strategy should first look at a new market within LONGEST_WAIT, and at least BEFORE_CLOSE ahead
# of the market's close.
LONGEST_WAIT = timedelta(days=1)
BEFORE_CLOSE = timedelta(minutes=10)


def resumable(session: Session, fleet: Fleet, skip: Collection[str]) -> dict[str, str | None]:
    """Returns the strategies that have an unfinished wakeup (turn) to resume, oldest first.

    Each maps to that wakeup's slot, which names the occasion for which it was started. It leaves
    out the strategies in `skip`, and wakeups whose call the spending caps still refuse.
    """
    if meta.is_paused(session):
        return {}
    settings = fleet.settings
    allowance = Allowance(session, settings, fleet.clock.now(), settings.run.head_start)
    pool = availability.pool_rows(session, settings)
    left_out = costly_calls.too_expensive(pool, settings)
    # A wakeup waits for budget only if its entrant still competes and one call of it fits the daily
    # caps. Any other wakeup is resumed at once, so that it ends and records why.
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
            # This check on an estimated cost only avoids a try that would be refused. The router
            # checks the budget again once it has the real prompt.
            call = next_call(model, strategy, settings)
            if allowance.refusal(*call):
                continue
            allowance.take(*call)
        found[strategy] = slot
    return found


def newcomers(session: Session, fleet: Fleet, running_for: timedelta) -> list[str]:
    """Returns the strategies on an interval schedule that have never run and now have work.

    So that they do not all start together, each waits until the worker has been `running_for` its
    own part of `FIRST_WAKEUPS_WITHIN`.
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
    """Returns the strategies that need an extra turn for their new markets, most urgent first.

    Each maps to a name for that turn, such as "extra-12".
    """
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
    """Returns whether enough of today's budget is free for a strategy to take an extra turn.

    The budget is released through the day, starting with the share `run.head_start`. Only half of
    that share is allowed here, so that scheduled turns get the money first.
    """
    settings = fleet.settings
    allowance = Allowance(session, settings, now, settings.run.head_start / 2)
    return allowance.refusal(Spender(), 2 * ROUNDING_USD) is None


def _overflows(fleet: Fleet, name: str, closes: Sequence[datetime | None], now: datetime) -> bool:
    """Returns whether the strategy's schedule would bring it to any new market too late.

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
