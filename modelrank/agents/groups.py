"""Chooses the markets that a strategy reviews in its next wakeup."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import Executable, bindparam, select
from sqlmodel import Session, and_, col, func

from modelrank.agents.queue import FIRST_REVIEWS, Place, QueuedMarket
from modelrank.entrants.brief import Card
from modelrank.ledger.tables import Market, Position

# Only this many groups from the head of the queue are considered for filling up a wakeup.
LOOKAHEAD = 40


def choose_group(waiting: Sequence[QueuedMarket], size: int, *, lean: bool = False) -> list[str]:
    """Returns the ids of the markets for one wakeup.

    The event at the head of the queue comes first. The most urgent and most similar other events
    follow, if they fit whole within `size`. With `lean`, no repeat review joins a brief that gets a
    panel, since every member would be paid to answer it.
    """
    events: dict[tuple[str, bool], list[QueuedMarket]] = defaultdict(list)
    for candidate in sorted(waiting, key=lambda c: c.urgency):
        if candidate.due or (candidate.group, candidate.is_leg) in events:
            events[candidate.group, candidate.is_leg].append(candidate)
    # A plain group too large for one wakeup is taken in parts, without its unchanged markets.
    # A choice or a ladder is always taken whole.
    parts = [
        m if len(m) <= size or m[0].is_leg else [c for c in m if c.due] for m in events.values()
    ]
    if not parts:
        return []
    chosen = parts[0] if parts[0][0].is_leg else parts[0][:size]
    words = _words(parts[0])
    for part in sorted(
        parts[1:LOOKAHEAD], key=lambda p: (p[0].urgency, -len(words & _words(p[:1])))
    ):
        holds_panel = any(candidate.place == Place.PANEL for candidate in chosen)
        if lean and holds_panel and part[0].place not in FIRST_REVIEWS:
            break
        if len(chosen) + len(part) <= size:
            chosen += part
    return [candidate.id for candidate in chosen]


def choose_events(waiting: Sequence[QueuedMarket], size: int) -> list[str]:
    """Returns the ids of the markets for an algorithm's wakeup, with every event whole.

    An algorithm has no limit on what it can read, so the first event may exceed `size`.
    """
    sizes = Counter(candidate.group for candidate in waiting)
    first = next((candidate.group for candidate in waiting if candidate.due), "")
    size = max(size, sizes[first])
    return choose_group([c for c in waiting if sizes[c.group] <= size], size)


def cards(session: Session, strategy: str, ids: Sequence[str]) -> list[Card]:
    """Returns each market as a brief shows it, with the strategy's shares, ordered as `ids`."""
    rows = session.execute(_cards(), {"strategy": strategy, "ids": ids})
    by_id = {row[0]: Card(*row) for row in rows}
    return [by_id[market] for market in ids]


@cache
def _cards() -> Executable:
    held = col(Position.market) == Market.id, col(Position.strategy) == bindparam("strategy")
    shown: Any = (Market.id, Market.question, Market.description, Market.group, Market.closes_at)
    query = select(*shown, col(Market.price), func.coalesce(Position.shares, 0.0))
    return query.outerjoin(Position, and_(*held)).where(col(Market.id).in_(bindparam("ids")))


def _words(part: Sequence[QueuedMarket]) -> set[str]:
    return {word for c in part for word in re.findall(r"\w{4,}", c.question.lower())}
