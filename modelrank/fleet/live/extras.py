"""Extra wakeups, for a strategy with more first reviews than its schedule can hold."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlmodel import Session, col, select

from modelrank.agents import queue
from modelrank.agents.context import Fleet
from modelrank.config.schedule import next_time
from modelrank.ledger.tables import UNFINISHED, Strategy, Wakeup
from modelrank.router.budget import ROUNDING_USD, Allowance, Spender

# A first review should come within this long, and this much ahead of its market's close.
LONGEST_WAIT = timedelta(days=1)
BEFORE_CLOSE = timedelta(minutes=10)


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
