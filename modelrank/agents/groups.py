"""Chooses the markets that a strategy forecasts in its next turn."""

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

# Only this many groups of related markets, from the head of the queue, are considered for one
# prompt.
LOOKAHEAD = 40


def choose_group(waiting: Sequence[QueuedMarket], size: int, *, lean: bool = False) -> list[str]:
    """Returns the ids of the markets to put in one prompt.

    Related markets are taken together, starting with the group at the head of the queue. The most
    urgent and most similar other groups follow, if they fit whole within `size`. With `lean`, no
    market that was reviewed before joins a prompt that will also be put to the other entrants for
    comparison, since each of them would be paid to answer it.
    """
    events: dict[tuple[str, bool], list[QueuedMarket]] = defaultdict(list)
    for candidate in sorted(waiting, key=lambda c: c.urgency):
        if candidate.due or (candidate.group, candidate.is_leg) in events:
            events[candidate.group, candidate.is_leg].append(candidate)
    # A group that is too large for one prompt is taken in parts, without its markets that are not
    # due. But markets that form one question, as rival outcomes or thresholds do, are always taken
    # together.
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
    """Returns the ids of the markets for an algorithm's turn, never splitting a related group.

    An algorithm has no limit on what it can read, so the first group may exceed `size`.
    """
    sizes = Counter(candidate.group for candidate in waiting)
    first = next((candidate.group for candidate in waiting if candidate.due), "")
    size = max(size, sizes[first])
    return choose_group([c for c in waiting if sizes[c.group] <= size], size)


def cards(session: Session, strategy: str, ids: Sequence[str]) -> list[Card]:
    """Returns each market as a prompt shows it, with the strategy's shares, ordered as `ids`."""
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
