"""Counts the same question on two exchanges as one piece of evidence.

Two markets are *twins* if they come from different sources, ask the same question word for word,
and were open at the same time. Twins are won or lost together, so their groups are joined. Each
market keeps its own `group`, which ties it to its event, and `joined_group` names the whole.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import permutations
from typing import Any

from sqlalchemy import select
from sqlmodel import Session, col, or_

from modelrank.ledger import meta
from modelrank.ledger.database import batches, lock
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.exchange import COUNTED_GROUP
from modelrank.market.listings import lock_markets
from modelrank.market.meaning import words

# A shorter question, such as "Over 47.5 points?", means nothing without its event's title.
MIN_WORDS = 5
_LAST_RUN = "twins joined at"
_NEVER = datetime.max.replace(tzinfo=UTC)


def join_twins(session: Session, now: datetime) -> None:
    """Joins the groups of markets that ask the same question on two exchanges.

    Such markets are won or lost together, so they must count as one piece of evidence. Markets that
    closed before the last call are skipped.
    """
    lock(session, "twins")
    columns: Any = Market.question, Market.source, Market.created_at, Market.closes_at
    query = select(*columns, COUNTED_GROUP.label("group")).order_by(col(Market.id))
    if last := meta.get(session, _LAST_RUN):
        closes = col(Market.closes_at)
        query = query.where(or_(closes.is_(None), closes >= datetime.fromisoformat(last)))
    meta.put(session, _LAST_RUN, now.isoformat())
    joined: dict[str, set[str]] = {}
    for a, b in _twins(session.execute(query).all()):
        whole = joined.get(a.group, {a.group}) | joined.get(b.group, {b.group})
        joined |= dict.fromkeys(whole, whole)
    ids: list[str] = []
    for groups in batches([group for group, whole in joined.items() if group != min(whole)]):
        ids += session.scalars(select(col(Market.id)).where(COUNTED_GROUP.in_(groups)))
    for market in lock_markets(session, ids).values():
        market.joined_group = min(joined[market.counted_group])


def _twins(markets: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """Yields pairs of markets from different sources that ask one question at the same time.

    If a question recurs, as a daily one does, each market pairs only with the one that closes
    nearest to it.
    """
    alike: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for market in markets:
        alike[_key(market.question)][market.source].append(market)
    for by_source in alike.values():
        for ours, theirs in permutations(by_source.values(), 2):
            for market in ours:
                twin = _nearest(market, theirs)
                overlap = max(market.created_at, twin.created_at) < min(_end(market), _end(twin))
                if overlap and _end(_nearest(twin, ours)) == _end(market):
                    yield market, twin


def _nearest(market: Any, others: Sequence[Any]) -> Any:
    return min(others, key=lambda other: abs(_end(other) - _end(market)))


def _end(market: Any) -> datetime:
    return market.closes_at or _NEVER


def _key(question: str) -> str:
    """Returns the text by which questions are compared: their words alone, in lower case.

    A question copied from another exchange may have gained its event's title in front and "(YES:
    ...)" at the end. These are removed, unless too few words would remain.
    """
    own = words(re.sub(r"^.* \u2014 | \(YES: .*\)$", "", question))
    return " ".join(own if len(own) >= MIN_WORDS else words(question)).casefold()
