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
    """The slot of each strategy's next one, the soonest close first."""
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
    """They stay behind the day's pace, which leaves the first claim to scheduled wakeups."""
    settings = fleet.settings
    allowance = Allowance(session, settings, now, settings.run.head_start / 2)
    return allowance.refusal(Spender(), 2 * ROUNDING_USD) is None


def _overflows(fleet: Fleet, name: str, closes: Sequence[datetime | None], now: datetime) -> bool:
    mandate = fleet.mandates.get(name)
    if mandate is None or mandate.algorithm is not None:
        return False
    size = fleet.settings.wakeup.group_size
    turn = now
    for served, close in enumerate(closes[::size]):
        turn = next_time(mandate.front.schedule, f"wakeup/{name}", turn)
        if close is not None and turn > close - BEFORE_CLOSE:
            return True
        # However slow its schedule, the next wakeup is soon enough for the markets that it holds.
        if served and turn > now + LONGEST_WAIT:
            return True
    return False
